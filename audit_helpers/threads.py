"""Use the other cores on a large log. numpy, scipy and Arrow let threads run side by side."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

# More would gain little, and each holds its own working arrays.
THREADS = min(os.cpu_count() or 1, 4)
LARGE_LOG = 200_000
_Part = TypeVar("_Part")
_Result = TypeVar("_Result")


def side_by_side(work: Callable[[_Part], _Result], parts: Sequence[_Part], rows: int) -> list[_Result]:
    """`work` on each part, in order. On few `rows`, threads would cost more than they save."""
    if rows <= LARGE_LOG or min(len(parts), THREADS) < 2:
        return [work(part) for part in parts]
    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(work, parts))
