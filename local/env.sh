# shellcheck shell=bash
# Sourced by run.sh and the other scripts. Exports TIENG_HOME, the folder that holds run.sh, sets the
# environment up if needed, and puts its programs first on PATH.
# A script that needs more or less than training does sets `tieng_needs` first (see local/setup.sh).

TIENG_HOME=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
export TIENG_HOME
"$TIENG_HOME/local/setup.sh" "${tieng_needs:-train}" </dev/null || exit

if [[ -f $TIENG_HOME/.environment ]]; then
  PATH=$(dirname -- "$(<"$TIENG_HOME/.environment")"):$PATH
else
  PATH=$TIENG_HOME/.venv/bin:$PATH
fi
export PATH
