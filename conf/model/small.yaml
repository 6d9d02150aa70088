# icefall's small Zipformer: 23M parameters.
layers: [2, 2, 2, 2, 2, 2]
dim: [192, 256, 256, 256, 256, 256]
feedforward: [512, 768, 768, 768, 768, 768]
