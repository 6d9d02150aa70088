# icefall's large Zipformer: 148M parameters.
layers: [2, 2, 4, 5, 4, 2]
dim: [192, 256, 512, 768, 512, 256]
feedforward: [512, 768, 1536, 2048, 1536, 768]
