# The bundled model, tieng/starter. Its card there has the command.
model: mini
augment: standard
lm:
  prune: [0, 0, 1, 1, 3]
train:
  minutes: 45
submit:
  format: ctm
