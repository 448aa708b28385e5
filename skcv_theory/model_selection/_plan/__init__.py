"""Which rows: the holdout, the splits, and the metadata that goes with them."""
