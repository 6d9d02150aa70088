# Other voices and microphones, and some noise. The noise and rooms are generated, so closed tracks may use it.
tempo: 0.12
vocal_tract: 0.12
gain_db: 8
noise: 0.15
snr_db: [8, 30]
reverb: 0.1
telephone: 0.1
join: 0.1
time_mask: 0.04
frequency_mask: 8
