"""Vietnamese syllables, normalisation and token units."""
