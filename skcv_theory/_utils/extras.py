"""Optional dependencies."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs {package}, which comes with skcv_theory's {extra!r} extra. Run "
            f'`pip install {package}`, or `pip install ".[{extra}]"` in a clone.'
        ) from error
