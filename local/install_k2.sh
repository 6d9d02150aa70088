#!/usr/bin/env bash
# Installs the newest k2 built for PYTHON's PyTorch and CUDA, or fails and leaves no k2 behind.
# Each build of k2 works with one PyTorch only, and PyPI's is for a much older one.
#
# Usage: local/install_k2.sh PYTHON WHEELS     WHEELS is a web page or a folder that lists k2's wheels
set -euo pipefail

python=${1:?usage: local/install_k2.sh PYTHON WHEELS}
wheels=${2:?usage: local/install_k2.sh PYTHON WHEELS}
from=(--no-index --find-links "$wheels" --retries 1 --timeout 15)

pip() { "$python" -m pip --disable-pip-version-check "$@"; }
die() { echo "k2: $*" >&2; exit 1; }
k2_works() { "$python" -c 'from k2 import rnnt_loss_pruned' 2>/dev/null; }

k2_works && exit
pip uninstall --quiet --yes k2 2>/dev/null

build=$("$python" -c 'import torch; print("+cuda%s.torch%s" % (torch.version.cuda, torch.__version__.split("+")[0]))')
# pip lists the versions that suit this Python and machine, newest first.
versions=$(pip index versions k2 --pre "${from[@]}" 2>/dev/null | sed -n 's/^Available versions: //p') ||
  die "no wheels for this Python could be read from $wheels"
for version in ${versions//,/ }; do
  [[ $version == *"$build" ]] || continue
  pip install --no-deps "${from[@]}" "k2==$version"
  k2_works && exit
  pip uninstall --quiet --yes k2
  die "$version does not load on this machine"
done
die "$wheels has no build $build"
