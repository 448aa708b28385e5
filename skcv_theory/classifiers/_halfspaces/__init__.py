"""Halfspaces on few columns with the fewest errors: the search, the proof and their kernels."""
