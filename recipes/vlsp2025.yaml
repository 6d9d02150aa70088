# VLSP 2025: a transcript and an emotion for each utterance, handed in as a TSV.
# If the organisers approved it, `--init gipformer` is far better than starting from nothing.
model: auto
augment: standard
