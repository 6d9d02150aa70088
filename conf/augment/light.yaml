# For very short runs, which have no time to learn from harder examples.
tempo: 0.1
vocal_tract: 0.1
gain_db: 8
noise: 0.1
snr_db: [15, 35]
time_mask: 0.03
frequency_mask: 6
