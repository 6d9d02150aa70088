#!/usr/bin/env bash
# Makes .venv-k2, where tests check our transducer loss against real k2. PyPI's only build of k2
# for Linux needs Python 3.9 and PyTorch 1.13.1, so it cannot share .venv.
set -euo pipefail

tieng_needs=base
# shellcheck source=local/env.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../local/env.sh"
cd "$TIENG_HOME"

venv=$TIENG_HOME/.venv-k2
check() { "$venv/bin/python" -c 'from k2 import rnnt_loss_pruned'; }
check 2>/dev/null && exit

find_python() {
  local candidate
  for candidate in python3.9 "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/3.9*/bin/python; do
    "$candidate" -c 'import ensurepip' 2>/dev/null && echo "$candidate" && return
  done
  return 1
}

rm -rf "$venv"
if python=$(find_python); then
  "$python" -m venv "$venv"
elif command -v micromamba >/dev/null; then
  micromamba create --yes --quiet --prefix "$venv" --channel conda-forge python=3.9 pip
else
  echo "error: real k2 needs Python 3.9; put python3.9 on PATH, or install it with pyenv or micromamba" >&2
  exit 1
fi

UV_SYSTEM_CERTS=1 uv pip install --python "$venv/bin/python" torch==1.13.1 'numpy<2'
# k2's wheels are tagged "py3.9", which pip takes and uv does not.
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check k2==1.23.4
check
