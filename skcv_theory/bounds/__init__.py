"""Bounds on the error for new rows, and on the gap over splits of one data set."""
