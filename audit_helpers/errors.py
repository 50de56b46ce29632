"""The errors that users are meant to see."""


class InputError(ValueError):
    """Bad input or usage. The message names the file, the row, the cause and the fix."""
