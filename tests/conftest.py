import os

# Spinning OpenMP threads starve each other when test processes share the cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ["MPLBACKEND"] = "agg"
