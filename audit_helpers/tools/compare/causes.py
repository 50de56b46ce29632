"""What the index may say of a failure.

An error's sentence can quote a file's name, its header or a cell. A log that could not be read has not said who its
raters are, so any of these may be a rater's id. Only the error's code and row are used.
"""

import re

from audit_helpers.errors import InputError, NotebookError
from audit_helpers.report.executing import KERNEL_DIED

# Any other code speaks for itself, as "unknown choice" does.
_IN_WORDS = {
    "bad_config": "its settings file has a mistake",
    "bad_setting": "a setting has a mistake",
    "no_file": "there is no such file",
    "no_log": "the folder holds no log",
    "over_limit": "it is past a size limit",
    "no_conclusion": "no notebook drew a conclusion",
    "would_overwrite": "its output would replace another file",
    "cannot_write": "its output cannot be written",
}
_ROW_NUMBER = re.compile(r"(row|record|line) [\d,]+")


def shareable_cause(error: Exception) -> str:
    """One or two sentences that quote nothing of the log."""
    if isinstance(error, InputError):
        where = f" at {error.row}" if _ROW_NUMBER.fullmatch(error.row or "") else ""
        why = _IN_WORDS.get(error.code, error.code.replace("_", " "))
        return f"Its input was refused{where}" + ("." if error.code == "bad_input" else f": {why}.")
    if not isinstance(error, NotebookError):
        return f"It failed with {type(error).__name__}."
    if error.kind == KERNEL_DIED:
        return f"The kernel died in {error.where}. It may have run out of memory."
    return f"{error.where} failed with {error.kind}."
