"""The error of a run that failed through no fault of its input."""


class NotebookError(RuntimeError):
    """A cell failed. The message names the notebook and the cell."""
