"""Choosing a complexity, and measuring how the choice behaves."""
