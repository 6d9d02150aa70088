# For noisy and telephone speech, and for long runs on little data.
tempo: 0.2
vocal_tract: 0.2
gain_db: 15
noise: 0.5
snr_db: [3, 25]
reverb: 0.3
telephone: 0.25
join: 0.15
time_mask: 0.15
frequency_mask: 18
