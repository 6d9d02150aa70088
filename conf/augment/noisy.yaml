# For noisy and telephone speech.
tempo: 0.15
vocal_tract: 0.15
gain_db: 12
contrast: 0.2
noise: 0.4
snr_db: [3, 25]
reverb: 0.15
telephone: 0.2
join: 0.1
time_mask: 0.08
frequency_mask: 12
