"""The page that the command line writes as report.html, for notebooks and files."""

import html
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prwb import _core
from prwb._clouds import Clouds, numbers
from prwb._options import plain

Names = tuple[list[str], list[str], list[str] | None]
_MOST_NAMES = 20


@dataclass(frozen=True)
class Report:
    """A result as one self-contained page. A notebook displays it.

    Attributes:
        html: The whole document.
    """

    html: str = field(repr=False)

    @classmethod
    def of_matrix(
        cls,
        distances: ArrayLike,
        names: Iterable[Any] | None = None,
        classes: Iterable[Any] | None = None,
    ) -> "Report":
        """An ordered heat map of `pairwise_distances`, with each measure's name and known class."""
        matrix = numbers(distances, "distances", 2).astype(np.float64, copy=False)
        if not 0 < len(matrix) == matrix.shape[1]:
            raise ValueError(f"distances must be square, but has shape {matrix.shape}")
        if not (np.isfinite(matrix) & (matrix >= 0)).all():
            raise ValueError("distances must be finite, and not negative")
        count = len(matrix)
        named = words(names, count, "names") or [f"cloud {i}" for i in range(count)]
        page = _core.matrix_report(matrix, (named, [], words(classes, count, "classes")))
        return cls(stamped(page, "Report.of_matrix", {"distances": matrix}))

    @property
    def figures(self) -> dict[str, str]:
        """Each figure by name, as a whole SVG document in colours for paper."""
        return dict(_core.report_figures(self.html))

    def save_figures(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Writes each figure into `folder` as NAME.svg, and returns the paths."""
        return [Path(path) for path in _core.save_figures(folder, self.html)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page, whole or not at all."""
        _core.save_report(path, self.html)

    def _repr_html_(self) -> str:
        # The frame has no origin, so the page's script cannot reach the notebook.
        return (
            '<iframe sandbox="allow-scripts allow-downloads" title="prwb report" '
            f'srcdoc="{html.escape(self.html)}" '
            'style="width:100%;height:760px;border:0;resize:vertical"></iframe>'
        )


def stamped(
    page: str,
    call: str,
    options: Mapping[str, Any],
    clouds: Clouds | None = None,
    warning: str | None = None,
) -> str:
    """`page` with the call that made it, that call's input, and its warning."""
    settings = [f"{name}={_spelt(value)}" for name, value in options.items() if _tells(name, value)]
    entries = [("call", f"prwb.{call}({', '.join(settings)})")]
    if clouds is not None:
        named = f": {', '.join(clouds.names[:_MOST_NAMES])}" if clouds.names else ""
        more = " and others" if len(clouds.names or ()) > _MOST_NAMES else ""
        entries.append(("inputs", f"{len(clouds.raw):,} clouds from Python{named}{more}"))
    return _core.stamp_report(page, entries, [warning] if warning else [])


def _tells(name: str, value: Any) -> bool:
    """Whether an option was given, and can change a result."""
    return name != "threads" and value is not None and value is not False


def _spelt(value: Any) -> str:
    if isinstance(value, dict) and "exactly" in value:
        return str(value["exactly"])
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name!r}: {_spelt(each)}' for name, each in value.items())}}}"
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return repr(value.item())
    if len(shape := getattr(value, "shape", ())) > 1:
        return f"<array {shape}>"
    if isinstance(value, Collection) and not isinstance(value, str):
        first = ", ".join(map(_spelt, islice(value, _MOST_NAMES)))
        return f"[{first}{', …' * (len(value) > _MOST_NAMES)}]"
    return repr(plain(value))


def words(values: Iterable[Any] | None, count: int, what: str) -> list[str] | None:
    """A string for each of `count` items, which is empty for a missing value."""
    if values is None:
        return None
    texts = [str(value) for value in values]
    if len(texts) != count:
        raise ValueError(f"{what} has {len(texts)} entries, but there are {count} clouds")
    return ["" if text in ("None", "nan", "<NA>") else text for text in texts]


def column_names(columns: Sequence[str] | None, dim: int) -> list[str]:
    return [f"x{j + 1}" for j in range(dim)] if columns is None else list(columns)


def names_of(clouds: Clouds, dim: int, classes: Iterable[Any] | None = None) -> Names:
    """The names of the clouds, of their `dim` columns and of their classes."""
    count = len(clouds.raw)
    names = clouds.names or [f"cloud {i}" for i in range(count)]
    return names, column_names(clouds.columns, dim), words(classes, count, "classes")
