#!/usr/bin/env bash
# Builds the wheel from the source archive, installs it without extras in a clean environment outside
# the checkout, and uses it there.
set -euo pipefail

tieng_needs=dev
# shellcheck source=local/env.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../local/env.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/thử nghiệm tiếng Việt"
cd "$scratch/thử nghiệm tiếng Việt"

fail() { echo "wheel: $*" >&2; exit 1; }

export UV_SYSTEM_CERTS=1
python -m build --installer uv --outdir dist "$TIENG_HOME" >build.log 2>&1 || fail "no wheel: $(<build.log)"
python -m venv --without-pip env
CC=false CXX=false uv pip install --quiet --python env dist/tieng-*.whl
unset TIENG_HOME PYTHONPATH
PATH=$PWD/env/bin:$PATH

for package in torch lhotse; do
  if python -c "import $package" 2>/dev/null; then fail "$package came without the [train] extra"; fi
done

printf 'path\temotion\ttext\na.wav\tneutral\txin chào các bạn\n' >ref.tsv
printf 'a.wav\tneutral\txin chào các anh\n' >hyp.tsv
syer() { python -c 'import json, sys; print(json.load(sys.stdin)["syer"])'; }
[[ $(tieng score ref.tsv hyp.tsv --json --report report.html | syer) == 0.25 ]] || fail "tieng score is wrong"
[[ -s report.html ]] || fail "tieng score wrote no report"

[[ $(echo 'Có 15 người.' | tieng normalize) == 'có mười lăm người' ]] || fail "tieng normalize is wrong"

tieng init 'bài tập'
[[ $('bài tập/local/score.sh' ref.tsv hyp.tsv --json | syer) == 0.25 ]] || fail "local/score.sh is wrong"
if 'bài tập/run.sh' 2>run.log; then fail "run.sh ran without the [train] extra"; fi
grep -qF '[train]' run.log || fail "run.sh did not name the missing extra: $(<run.log)"
[[ ! -e 'bài tập/.venv' ]] || fail "run.sh made an environment of its own"

python - <<'PYTHON'
import wave

import numpy as np

with wave.open("ghi âm.wav", "wb") as audio:
    audio.setparams((1, 2, 16000, 0, "NONE", ""))
    audio.writeframes((8000 * np.sin(np.arange(32000) / 10)).astype("<i2").tobytes())
PYTHON
transcript=$(tieng transcribe --model starter 'ghi âm.wav')
[[ $transcript == 'ghi âm'*$'\t'* ]] || fail "tieng transcribe printed: $transcript"

echo "wheel: all checks passed"
