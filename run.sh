#!/usr/bin/env bash
# Vietnamese speech recognition and emotion, from audio to a scored submission.
#
#   ./run.sh                                    the demo; needs no data
#   ./run.sh --init gipformer --test DIR        evaluates a model
#   ./run.sh --recipe vlsp2025 --train DIR --test DIR
#   ./run.sh --exp exp/vlsp2025 --stage decode --test private/
#   ./run.sh --help
#
# Each stage is declared in tieng/stages/NAME.py. It is skipped while its settings and inputs stay the same.
set -euo pipefail

stages=(
  prepare  #  0  data/        Lhotse manifests, a teacher's labels, and each utterance left out, with the reason
  lang     #  1  lang/        token units and lexicon
  features #  2  features/    filter banks
  lm       #  3  lm/          the KenLM syllable n-gram
  train    #  4  train/       the Zipformer transducer: checkpoints, TensorBoard logs
  export   #  5  export/      the weights that are best on dev, as ONNX files
  tune     #  6  tune/        the LMs' shares, search weights and confidences, chosen on dev
  emotion  #  7  emotion/     the LightGBM classifier; model/ is then complete
  decode   #  8  decode/      each test set's transcripts
  score    #  9  results.json and report.html
  submit   # 10  submission/  the 2025 TSV or the 2020 archive
)

# shellcheck source=local/env.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/local/env.sh"
exec tieng run "${stages[*]}" "$@"
