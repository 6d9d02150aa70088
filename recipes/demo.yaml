# A small run on synthetic speech, to see every stage work.
data:
  synthesize: [1500, 100, 200]
lang:
  size: 300
lm:
  order: 3
model: tiny
augment: light
train:
  epochs: 7
  lr: 0.08
  batch_seconds: 30
  dropout: 0
