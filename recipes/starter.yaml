# The bundled model, tieng/starter. Its card there has the command.
model: cpu
augment: noisy
lm:
  prune: [0, 0, 1, 1, 3]
train:
  epochs: 16
  batch_seconds: 70
  lr: 0.05
  clean: true
submit:
  format: ctm
