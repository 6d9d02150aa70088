# For many epochs on little data.
tempo: 0.2
vocal_tract: 0.2
gain_db: 12
contrast: 0.2
noise: 0.5
snr_db: [3, 25]
reverb: 0.15
telephone: 0.2
join: 0.1
time_mask: 0.15
frequency_mask: 18
