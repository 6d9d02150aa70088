"""Prosody, embeddings and the LightGBM classifier."""
