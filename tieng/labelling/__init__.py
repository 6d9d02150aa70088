"""Checking, aligning and pseudo-labelling a corpus with a recogniser."""
