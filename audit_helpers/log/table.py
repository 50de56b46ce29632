"""Until the last caller uses `Log.column_names`."""


def column_names(log: object) -> list[str]:
    """Until the last caller uses `Log.column_names`."""
    return log.column_names()  # type: ignore[attr-defined]
