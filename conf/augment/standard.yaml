# Other voices and microphones, and some noise. The noise and rooms are generated, so closed tracks may use it.
tempo: 0.15
vocal_tract: 0.15
gain_db: 12
noise: 0.25
snr_db: [8, 30]
reverb: 0.15
telephone: 0.15
join: 0.1
time_mask: 0.08
frequency_mask: 12
