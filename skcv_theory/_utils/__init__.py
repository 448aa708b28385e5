"""Rows, seeds, routing and parallel work, which every layer needs."""
