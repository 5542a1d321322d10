"""Writes the API reference to target/api, from the docstrings. It needs the `docs` extra."""

import warnings
from pathlib import Path

import pdoc

HERE = Path(__file__).resolve().parent
#: Modules with public names of their own that `coterie.__all__` does not list.
FAMILIES = ["coterie.constrained", "coterie.grid", "coterie.model"]

# `RandomState` is an alias in quotes, which pdoc then shows by its name.
warnings.filterwarnings("ignore", "Error parsing type annotation RandomState")
pdoc.render.configure(docformat="numpy", show_source=False, template_directory=HERE)
pdoc.pdoc("coterie", *FAMILIES, output_directory=HERE.parents[1] / "target/api")
