"""The plans of one parameter's values, as routes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from skcv_theory._utils.rows import Rows
from skcv_theory.paths.planning import (  # noqa: F401
    MOST_SEPARATE_FITS_BY_DEFAULT,
    as_list,
    default_params,
    family_of,
    has_path,
    is_number,
    plan_fits,
    thinned,
    why_not_shared,
)
from skcv_theory.paths.planning import _families_of as families_of  # noqa: F401
from skcv_theory.protocols import NotNested

SHARE_OPTIONS = ("exact", "close", "none")


class Route(NamedTuple):
    values: Any
    path: Any = None
    why_separate: str | None = None


@dataclass(frozen=True)
class Router:
    estimator: Any
    param: str
    rows: Rows
    share: str
    watch: Any = None

    def routes(self, values: Any) -> Iterator[Route]:
        distinct = None if values is None else sorted(set(as_list(values)))
        column = {self.param: distinct}
        for fit in plan_fits(self.estimator, column, self.rows, self.share, self.watch):
            if fit.path is not None:
                yield Route(fit.path.values, fit.path, fit.why_separate)
            else:
                whole: Any = distinct or fit.default_range
                yield Route([whole[p] for p in fit.positions], None, fit.why_separate)

    def check(self) -> None:
        if reason := why_not_shared(self.estimator, [self.param], self.rows, self.share):
            raise NotNested(reason)
