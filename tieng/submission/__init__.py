"""Validating and packing submissions."""
