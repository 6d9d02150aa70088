"""Corpus readers, checks and splits, and the synthetic demo corpus."""
