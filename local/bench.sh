#!/usr/bin/env bash
# Benchmarks beside their peers. $CORPORA names the folder of real data.
#
# Usage: local/bench.sh [NAME] [--json]     --help lists the names
set -euo pipefail

tieng_needs=dev
# shellcheck source=local/env.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/env.sh"
PYTHONPATH=$TIENG_HOME${PYTHONPATH:+:$PYTHONPATH} exec python -m local.benchmarks "$@"
