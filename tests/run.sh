#!/usr/bin/env bash
# The one test command: set-up, lint, types and tests. Arguments go to pytest.
set -euo pipefail

tieng_needs=dev
# shellcheck source=local/env.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../local/env.sh"
cd "$TIENG_HOME"
# Tests that copy the recipe elsewhere must not be led back to this folder.
unset TIENG_HOME
# Tests start many processes, and without cached bytecode each would compile PyTorch anew.
unset PYTHONDONTWRITEBYTECODE

set -x
ruff check .
ruff format --check .
mypy
shellcheck --external-sources run.sh local/*.sh tests/*.sh .ci/run
# One thread in each of the processes, which is quicker for tests this small.
OMP_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
