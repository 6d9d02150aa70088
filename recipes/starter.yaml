# The bundled model, tieng/starter. Its card there has the command.
model: cpu
augment: heavy
lm:
  prune: [0, 0, 1, 1, 3]
train:
  epochs: 36
  batch_seconds: 440
  lr: 0.05
  clean: true
submit:
  format: ctm
