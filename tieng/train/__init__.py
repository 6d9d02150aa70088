"""The model, its loss, the training loop, checkpoints and export."""
