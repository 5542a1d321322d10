"""Spark's parent of Python workers, with the imports done once instead of in each worker."""

import importlib
import sys

if __name__ == "__main__":
    # PySpark's zip has no bytecode, and the installed package is the same.
    sys.path[:] = [path for path in sys.path if not path.endswith((".zip", ".jar"))]
    for name in ("pyspark.worker", "pandas", "pyarrow.compute", "narwhals"):
        importlib.import_module(name)
    importlib.import_module("pyspark.daemon").manager()
