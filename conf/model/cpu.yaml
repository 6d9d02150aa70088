# About 7M parameters, for CPUs and for tens of hours: a light front end, and no stack at the full frame rate.
front_channels: [8, 16, 32]
downsampling: [2, 4, 8, 4, 2]
layers: [1, 2, 1, 2, 2]
dim: [160, 192, 192, 192, 160]
feedforward: [320, 384, 384, 384, 320]
heads: [4, 4, 4, 4, 4]
kernel: [15, 15, 7, 15, 15]
query_dim: 24
decoder_dim: 192
joiner_dim: 192
normalise: true
