# VLSP 2020 ASR-T2: any data, and a noisy, spontaneous test set.
# `--init gipformer` is far better than starting from nothing.
model: auto
augment: noisy
submit:
  format: ctm
