# About 1M parameters, for the demo.
front_channels: [4, 16, 16]
downsampling: [2, 4, 2]
layers: [1, 1, 1]
dim: [112, 112, 112]
feedforward: [192, 192, 192]
heads: [2, 2, 2]
kernel: [9, 9, 9]
query_dim: 16
decoder_dim: 96
joiner_dim: 96
normalise: true
