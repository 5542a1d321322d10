#!/usr/bin/env bash
# The long checks: all of them, or those named. Needs Linux, valgrind and the package installed.
set -euo pipefail
cd "$(dirname "$0")/../.."

calls() { COTERIE_CASES=${COTERIE_CASES:-1000} python -m tests.robust.public_calls; }
native() { COTERIE_CASES=${COTERIE_CASES:-1000} python -m tests.robust.native_calls; }
files() { COTERIE_CASES=${COTERIE_CASES:-1000} python -m tests.robust.saved_models; }
caps() { COTERIE_CASES=${COTERIE_CASES:-24} python -m tests.robust.memory_caps; }
leaks() { python -m tests.robust.leaks 10000; }

# Valgrind hides AVX-512 from the program, so that level goes unchecked.
kernels() {
  local runner='["valgrind", "--error-exitcode=1", "--leak-check=full", "--errors-for-leak-kinds=definite"]'
  cargo test --locked -p coterie-kernels --test kernels --config "target.'cfg(all())'.runner = $runner"
}

[ $# -gt 0 ] || set -- calls native files caps leaks kernels
for check; do
  echo "== $check"
  "$check"
done
