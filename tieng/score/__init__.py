"""Alignment, metrics, submission files and the report."""
