#!/usr/bin/env bash
# Benchmarks beside their peers. $CORPORA names the folder of real data.
#
# Usage: local/bench.sh [NAME] [--json]     --help lists the names
set -euo pipefail

tieng_needs=dev
# shellcheck source=local/env.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/env.sh"
# As `python -m local.benchmarks`, but found here and not in the working directory.
exec python -c 'import runpy, sys
sys.path[0] = sys.argv.pop(1)
runpy.run_module("local.benchmarks", run_name="__main__", alter_sys=True)' "$TIENG_HOME" "$@"
