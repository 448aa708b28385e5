"""The options that the examples have in common."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--quick", action="store_true", help="run at a small size")
    options.add_argument("--figures", type=Path, default=Path("figures"), help="where to save")
    return options


def save(figure: Figure, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=110)
    print(f"Saved {folder / name}.png")
