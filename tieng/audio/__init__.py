"""Loading audio, filter banks, and splitting long recordings."""
