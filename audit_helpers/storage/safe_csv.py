"""Write CSV in which no text can become a spreadsheet formula."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

_FORMULA_START = re.compile(r"^(?=[\t\r]|\s*[-=+@\uff1d\uff0b\uff0d\uff20])")
# Whatever that can match, in a form that Arrow can search for.
_SUSPECT = "^[^0-9A-Za-z]"


def write_csv(frame: pd.DataFrame, path: str | os.PathLike) -> None:
    """Write UTF-8 with no index. A cell that a spreadsheet would run gets an apostrophe first."""
    safe = frame.rename(columns=_defuse)
    for at, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.StringDtype):
            cells = frame.iloc[:, at].reset_index(drop=True)
            suspect = cells.str.contains(_SUSPECT, na=False)
            safe.isetitem(at, cells.mask(suspect, cells[suspect].map(_defuse)).array)
        elif dtype.kind not in "biufcmM":
            safe.isetitem(at, frame.iloc[:, at].astype(object).map(_defuse))
    # With CRLF line ends, the csv module also quotes a lone carriage return, which would start a new row.
    safe.to_csv(Path(path), index=False, encoding="utf-8", errors="replace", lineterminator="\r\n")


def _defuse(cell: Any) -> Any:
    return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell
