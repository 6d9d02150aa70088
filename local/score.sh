#!/usr/bin/env bash
# SyER, ACC_SER and the score: the same as `tieng score`.
#
# Usage: local/score.sh REF HYP [HYP2] [--json] [--report FILE]
set -euo pipefail

tieng_needs=base
# shellcheck source=local/env.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/env.sh"
exec tieng score "$@"
