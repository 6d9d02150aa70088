# About 3M parameters, for an hour or so on a CPU.
front_channels: [8, 16, 16]
downsampling: [2, 4, 2]
layers: [1, 3, 1]
dim: [128, 160, 160]
feedforward: [256, 320, 256]
heads: [4, 4, 4]
kernel: [15, 15, 15]
query_dim: 16
decoder_dim: 128
joiner_dim: 128
normalise: true
