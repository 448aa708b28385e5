"""A hash of content that is the same in every process, for the keys of a search's `memory`.

Two inputs that could give different results must get different digests. The reverse may fail, at
the cost of a fit. `joblib.hash` is not enough: it takes a function for its name.
"""

import copyreg
import dis
import hashlib
import inspect
import marshal
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from importlib import import_module, metadata
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from skcv_theory._typing import Array

_ATOMS = {type(None), bool, int, float, complex, str, bytes, type(...)}
_WITHOUT_IDENTITIES = 2  # marshal's later formats tell whether equal values are one object
_ALWAYS_USED = "skcv_theory", "sklearn", "numpy", "scipy"
_BLOCK_BYTES = 2**22
_INSTALLED = tuple(
    map(Path, [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()])
)


def digest(*objects: Any) -> str:
    """64 hexadecimal digits that stand for the objects, and for the versions of their libraries.

    An installed library's functions and classes count by name and version. Those of the user count
    by their code and by all that it reads: defaults, closures, globals and imported modules. Files
    and environment variables that the code reads do not count. An estimator counts with its whole
    state, so pass a clone where an earlier fit is of no account.
    """
    writer = _Writer()
    try:
        writer.add([_version(package) for package in _ALWAYS_USED], *objects)
    except RecursionError as error:
        raise TypeError("memory cannot recognise an object that is nested so deeply.") from error
    return writer.hash.hexdigest()


class _Writer:
    """Feeds a hash with bytes from which the objects' content could be read back."""

    def __init__(self, outer: "_Writer | None" = None) -> None:
        self.hash = hashlib.sha256()
        # What is being written, and the code that has been. Holding each keeps its id its own.
        self.seen: dict[int, tuple[int, Any]] = dict(outer.seen) if outer else {}
        self.n_seen: int = outer.n_seen if outer else 0

    def add(self, *values: Any) -> None:
        for value in values:
            if _is_flat(value):
                self.hash.update(marshal.dumps(value, _WITHOUT_IDENTITIES))
            elif id(value) in self.seen:
                self.hash.update(b"@%d;" % self.seen[id(value)][0])
            elif isinstance(value, type | FunctionType) and (name := _library_name(value)):
                self.hash.update(b"#" + marshal.dumps(name, _WITHOUT_IDENTITIES))
            else:
                self.n_seen += 1
                self.seen[id(value)] = self.n_seen, value
                self.hash.update(b"\1")
                self._add_content(value)
                self.hash.update(b"\2")
                if not isinstance(value, type | FunctionType):
                    del self.seen[id(value)]

    def _add_content(self, value: Any) -> None:
        kind = type(value)
        if kind in (list, tuple):
            self.add(kind, *value)
        elif kind in (dict, MappingProxyType):
            self.add(kind, list(value), *value.values())
        elif isinstance(value, set | frozenset):
            self.add(kind, sorted(map(self._digest_of_member, value)))
        elif kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            self.add(kind is np.memmap or kind is np.ndarray)
            self._add_array(np.asarray(value))
        else:
            self.add(*(_code_parts(value) or _table_parts(value) or _pickled_parts(value)))

    def _digest_of_member(self, member: Any) -> bytes:
        writer = _Writer(self)
        writer.add(member)
        return writer.hash.digest()

    def _add_array(self, array: Array) -> None:
        self.add(str(array.dtype), array.shape)
        if array.dtype.names:  # the padding between fields holds anything
            self.add(*(array[name] for name in array.dtype.names))
        elif array.dtype.hasobject:
            self.add(array.ravel().tolist())
        elif array.size:
            array = np.atleast_1d(array)
            step = max(_BLOCK_BYTES * len(array) // array.nbytes, 1)
            for start in range(0, len(array), step):
                self.hash.update(array[start : start + step].ravel().view(np.uint8).data)


def _is_flat(value: Any) -> bool:
    kind = type(value)
    if kind is dict:
        return _ATOMS.issuperset(map(type, [*value, *value.values()]))
    return kind in _ATOMS or (kind in (list, tuple) and _ATOMS.issuperset(map(type, value)))


def _table_parts(table: Any) -> Iterable[Any]:
    """Values, types and labels, however the table happens to be laid out in memory."""
    kind = type(table)
    if issparse(table):
        rows = table.tocsr()
        return kind, rows.shape, rows.data, rows.indices, rows.indptr
    if nw.dependencies.is_pandas_dataframe(table):
        columns = [_pandas_column(column) for _, column in table.items()]
        return kind, table.columns, table.index, columns
    if nw.dependencies.is_pandas_series(table):
        return kind, table.name, table.index, _pandas_column(table)
    if nw.dependencies.is_pandas_index(table):
        return kind, list(table.names), _pandas_column(table.to_series())
    wrapped = nw.from_native(table, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"memory cannot recognise a {kind.__name__}, whose rows may change.")
    if isinstance(wrapped, nw.DataFrame):
        return kind, [_column(column) for column in wrapped.iter_columns()]
    return (kind, _column(wrapped)) if isinstance(wrapped, nw.Series) else ()


def _pandas_column(column: Any) -> tuple[Any, ...]:
    """narwhals would take None for NaN, which encoders tell apart, and refuse repeated names."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return (column.to_numpy(),)
    if dtype.name == "category":
        return dtype.categories, dtype.ordered, column.cat.codes.to_numpy()
    present = column.dropna()
    values = present.to_numpy(dtype.base) if hasattr(dtype, "tz") else present.to_numpy()
    return repr(dtype), column.isna().to_numpy(), values


def _column(column: Any) -> tuple[Any, ...]:
    native, dtype, present = column.to_native(), column.dtype, column.drop_nulls()
    is_plain = dtype.is_float() or dtype.is_integer() or dtype in (nw.Datetime, nw.Duration)
    values = present.to_numpy() if is_plain else present.to_list()
    if not column.implementation.is_pyarrow():
        return column.name, str(native.dtype), column.is_null().to_numpy(), values
    categories = column.cat.get_categories().to_list() if dtype == nw.Categorical else None
    return column.name, str(native.type), column.is_null().to_numpy(), values, categories


def _pickled_parts(value: Any) -> Iterable[Any]:
    """What `pickle` would rebuild the object from."""
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        parts = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception as error:
        raise TypeError(
            f"memory cannot tell whether a {type(value).__name__} is the same as in an earlier "
            f"run, because it cannot be pickled ({error}). Keep it out of the estimator, the "
            "scorer and the globals that they read, or set memory=None."
        ) from error
    if not isinstance(parts, str):
        return [list(part) if isinstance(part, Iterator) else part for part in parts]
    # It is pickled by name, as compiled functions and singletons are.
    module = getattr(value, "__module__", None) or type(value).__module__
    if (origin := _origin(module)) is None and not hasattr(value, "__wrapped__"):
        raise TypeError(
            f"memory cannot see the code of {module}.{parts}, which comes from no installed "
            "library. Install that module as a package with a version, or set memory=None."
        )
    return (origin, parts) if origin else (type(value), value.__wrapped__)


def _code_parts(value: Any) -> Iterable[Any]:
    if isinstance(value, FunctionType):
        defaults = value.__defaults__, value.__kwdefaults__
        return "function", value.__code__, defaults, vars(value), _names_read_by(value)
    if isinstance(value, CodeType):
        counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
        names = value.co_names, value.co_varnames, value.co_freevars
        return (
            value.co_code,
            value.co_exceptiontable,
            value.co_consts,
            names,
            counts,
            value.co_flags,
        )
    if isinstance(value, type):
        return "class", value.__name__, value.__bases__, _members(value)
    if isinstance(value, ModuleType):
        return "module", _origin(value.__name__) or _members(value)
    if isinstance(value, MethodType):
        return "method", value.__func__, value.__self__
    if isinstance(value, staticmethod | classmethod):
        return type(value), value.__func__
    if isinstance(value, property):
        return type(value), value.fget, value.fset
    return (cached_property, value.func) if isinstance(value, cached_property) else ()


def _members(owner: type | ModuleType) -> dict[str, Any]:
    """Without Python's own notes, some of which appear only on first use."""
    return {
        name: member
        for name, member in sorted(vars(owner).items())
        if not (name.endswith("__") or name == "_abc_impl") or inspect.isroutine(member)
    }


def _names_read_by(function: FunctionType) -> dict[str, Any]:
    """The values of its closure and, for a user's function, of its globals and its imports."""
    code, scope = function.__code__, function.__globals__
    found: dict[str, Any] = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    if origin := _origin(scope.get("__name__")):
        return found | {"": origin}
    steps = list(_instructions(code))
    attributes = {step.argval for step in steps if step.opcode in dis.hasname}
    appended_to: set[str] = set()
    read: set[str] = set()
    for place, (step, following) in enumerate(pairwise(steps)):
        name = step.argval
        if step.opname == "IMPORT_NAME":
            found[f"import {name}"] = _imported("." * steps[place - 2].argval + name, scope)
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            if step.opname != "LOAD_DEREF" and name in scope:
                found[f"global {name}" if name in code.co_freevars else name] = scope[name]
            is_append = following.opcode in dis.hasname and following.argval == "append"
            (appended_to if is_append else read).add(name)
    # A list that is only appended to is a log, which grows with each call and changes no result.
    logs = {name for name in appended_to - read if type(found.get(name)) is list}
    return {name: _used_of(found[name], attributes) for name in sorted(found.keys() - logs)}


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _imported(name: str, scope: dict[str, Any]) -> ModuleType | None:
    try:
        return import_module(name, scope.get("__package__"))
    except ImportError:
        return None


def _used_of(value: Any, attributes: set[str]) -> Any:
    """Of a user's module, only the members that the code names, unless it names none."""
    if not isinstance(value, ModuleType) or _origin(value.__name__):
        return value
    named = sorted(attributes & vars(value).keys())
    return {name: _used_of(vars(value)[name], attributes - {name}) for name in named} or value


def _library_name(value: type | FunctionType) -> str | None:
    """Its name and its origin, if it is what that name stands for in an installed library."""
    if (origin := _origin(value.__module__)) is None:
        return None
    found: Any = sys.modules[value.__module__]
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    is_builtin = value.__module__ == "builtins" and isinstance(value, type) and not found
    is_compiled = is_builtin and not any(map(inspect.isfunction, vars(value).values()))
    return f"{origin} {value.__qualname__}" if found is value or is_compiled else None


def _origin(module: str | None) -> str | None:
    """The name and the version of an installed library's module. None for a user's module."""
    if module not in sys.modules or module == "__main__":
        return None
    package = module.partition(".")[0]
    source = _installed_source(package, getattr(sys.modules[module], "__file__", None))
    return None if source is None else f"{module} {_version(package)} {source}"


@cache
def _installed_source(package: str, file: str | None) -> str | None:
    """A hash of a module's text, since a package may be installed anew under the same version."""
    if file is None:
        return "" if package in sys.stdlib_module_names else None
    path = Path(file)
    if package != "skcv_theory" and not any(map(path.is_relative_to, _INSTALLED)):
        return None
    has_text = path.suffix == ".py" and path.is_file()  # one in a zip archive has none
    return hashlib.sha256(path.read_bytes()).hexdigest() if has_text else ""


def _version(package: str) -> str:
    if package in sys.stdlib_module_names:
        return sys.version
    if isinstance(version := getattr(import_module(package), "__version__", None), str):
        return version
    return _installed_version(package)


@cache
def _installed_version(package: str) -> str:
    return " ".join(map(metadata.version, metadata.packages_distributions().get(package, ())))
