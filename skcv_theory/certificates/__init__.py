"""Predictions in, statements out."""
