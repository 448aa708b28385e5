"""Fit and score: candidates and splits in, a table of scores out."""
