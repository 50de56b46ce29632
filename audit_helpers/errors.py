"""The errors that users are meant to see."""


class InputError(ValueError):
    """Bad input or usage. The message names the file, the row, the cause and the fix."""


def install_hint(extra: str) -> str:
    """By path: the project is in no package index, so its name there could be someone else's."""
    return f"In rater-audit's folder, run pip install '.[{extra}]'."
