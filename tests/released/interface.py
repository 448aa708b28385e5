"""The package's public functions, classes and their members."""

import dataclasses
import inspect

import skcv_theory as sk

MODULES = sk, sk.datasets, sk.export, sk.metrics, sk.plot, sk.protocols, sk.theory


def public_objects():
    """Each public name with its object, which is None for a field. Only our own count."""
    found = {}
    for module in MODULES:
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = value
            if inspect.isclass(value):
                found |= {f"{path}.{member}": entry for member, entry in _members(value).items()}
    return found


def _members(kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    names = [name for name in dir(kind) if name[0] != "_" and not name.endswith("_request")]
    if kind.__module__.startswith("skcv_theory.metrics"):
        names = []  # users build a metric and call it; its other methods serve the package
    ours = [base for base in kind.__mro__ if base.__module__.startswith("skcv_theory")]
    return dict.fromkeys(field.name for field in fields) | {
        name: getattr(kind, name)
        for name in [*names, "__call__"]
        if any(name in vars(base) for base in ours)
    }


def arguments(value):
    """The names that a call may give by position, in order, and those that are keywords only."""
    parameters = inspect.signature(value).parameters.values()
    return [
        [p.name for p in parameters if p.kind is kind]
        for kind in (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    ]
