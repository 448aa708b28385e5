"""Which candidates: from a grid to the batches that can share a fit."""
