# VLSP 2020 ASR-T1, the closed track: nothing but the organisers' data.
closed_track: true
model: auto
augment: standard
submit:
  format: ctm
