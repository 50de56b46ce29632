"""What a run read and ran with."""

import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from audit_helpers.measuring.log import Log

LIBRARIES = (
    "rater-audit",
    "pandas",
    "numpy",
    "scipy",
    "scikit-learn",
    "pingouin",
    "altair",
    "papermill",
    "nbconvert",
)


def describe_run(log: Log) -> dict[str, Any]:
    """File names only: a path can hold a person's name."""
    settings = asdict(log.settings)
    settings |= {name: Path(settings[name]).name for name in ("state", "ratings") if settings[name]}
    names = [source.name for source in log.reading.sources if source.name != settings["state"]]
    title = ", ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more files"
    title += f", {log.dimension}" * (len(log.dimensions) > 1) + " (simulated)" * bool(log.simulated)
    return {
        "title": title,
        "sources": [asdict(source) for source in log.reading.sources],
        "settings": settings,
        "versions": {"Python": platform.python_version(), **{name: version(name) for name in LIBRARIES}},
    }
