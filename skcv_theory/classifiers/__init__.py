"""Classifiers that minimise the training error itself."""
