"""Boosters by their number of rounds."""
