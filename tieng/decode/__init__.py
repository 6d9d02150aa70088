"""The encoder runtime, search, rescoring, word times and confidences."""
