"""What to evaluate next: everything, what fits in the time that is left, or the leaders of a race.

A strategy calls `evaluation.evaluate` on some candidates and splits, and reads
`evaluation.table()`. It knows nothing of how they are fitted.
"""
