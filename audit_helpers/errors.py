"""Why something cannot be done, as records. A sentence is output, never input: code branches on `code`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

Overrides = Mapping[str, object]
"""Some settings by name, such as {"columns": {"rating": "Q*"}}."""


@dataclass(frozen=True)
class Reason:
    """Why a log cannot answer a question, and what would let it."""

    code: str
    """A stable name for the kind of reason, such as `no_order`."""
    cause: str
    """One sentence, with its full stop."""
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class InputError(ValueError):
    """Bad input or usage. The message names the file, the row, the cause and the fix.

    Parameters
    ----------
    cause : str
        What is wrong. It may quote the input.
    remedy : str
        What to do about it.
    code : str
        A stable name for the kind of fault, such as `unknown_choice`. It never quotes the input.
    file, row : str, optional
        Where the fault is, such as "batch.csv" and "row 214".
    readings : iterable of dict
        Settings that might let the file be read, likeliest first, such as ``{"columns": {"rating": "Q*"}}``.
        They are tried before any is shown, so `remedy` does not spell them out as flags.

    Examples
    --------
    >>> try:
    ...     ah.load("missing.csv")
    ... except ah.InputError as error:
    ...     "missing.csv" in str(error)
    True
    """

    def __init__(
        self,
        cause: str,
        remedy: str = "",
        *,
        code: str = "bad_input",
        file: str | None = None,
        row: str | None = None,
        readings: Iterable[Overrides] = (),
    ) -> None:
        self.cause, self.remedy, self.code, self.file, self.row = cause, remedy, code, file, row
        self.readings = tuple(readings)
        where = ", ".join(part for part in (file, row) if isinstance(part, str))
        sentences = f"{cause} {remedy}" if remedy else cause
        super().__init__(f"{where}: {sentences}" if where else sentences)

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, since the fault is not in the code."""
        return [f"InputError: {self}"]

    def at(self, file: str, row: str | None = None) -> "InputError":
        """The same fault, placed in a file."""
        return InputError(self.cause, self.remedy, code=self.code, file=file, row=row, readings=self.readings)


def each_as(name: str, columns: Iterable[str]) -> list[Overrides]:
    """A reading to try for each of the columns, as the plain column `name`."""
    return [{"columns": {name: column}} for column in columns]


class NotebookError(RuntimeError):
    """A cell failed, through no fault of the input. The message names the notebook and the cell."""

    def __init__(self, message: str, *, where: str = "", kind: str = "") -> None:
        """`where` is the notebook and cell, and `kind` the name of the exception. Neither quotes the log."""
        super().__init__(message)
        self.where, self.kind = where, kind


def install_hint(extra: str) -> str:
    """By path: the project is in no package index, so its name there could be someone else's."""
    return f"In rater-audit's folder, run pip install '.[{extra}]'."
