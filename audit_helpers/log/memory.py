"""What a log remembers of the work done on it, for only as long as its frames stay as they were."""

from collections.abc import Callable, Hashable
from typing import Any

import pandas as pd


class Watched:
    """A frame, and whether anyone has edited it."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self._note()

    def _note(self) -> None:
        # While a shallow copy lives, pandas copies on write, so any edit replaces one of the frame's blocks.
        self._copy, self._parts = self.frame.copy(deep=False), self._current_parts()

    def _current_parts(self) -> tuple[Any, ...]:
        # Comparing the values themselves on every use would cost more than most of what is remembered.
        return (*self.frame._mgr.blocks, *self.frame.axes)

    def was_edited(self) -> bool:
        """Since the last call."""
        parts = self._current_parts()
        if len(parts) == len(self._parts) and all(a is b for a, b in zip(parts, self._parts, strict=True)):
            return False
        edited = not self.frame.equals(self._copy)
        self._note()
        return edited


class Memory:
    """A chain of frames, each made from the one before, and results made from any of them."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frames = {0: Watched(frame)}
        self._results: dict[Hashable, Any] = {}

    def frame(self, step: int, build: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """The frame at this step of the chain."""
        self._forget_what_is_stale()
        watched = self._frames.get(step) or self._frames.setdefault(step, Watched(build()))
        return watched.frame

    def result(self, key: Hashable, build: Callable[[], Any]) -> Any:
        self._forget_what_is_stale()
        results = self._results
        if key not in results:
            results[key] = build()
        return results[key]

    def results(self) -> list[Any]:
        return list(self._results.values())

    def _forget_what_is_stale(self) -> None:
        for step, watched in sorted(self._frames.items()):
            if watched.was_edited():
                self._frames = {earlier: kept for earlier, kept in self._frames.items() if earlier <= step}
                self._results = {}
                return
