"""What the index notebook reads and writes."""

import json
from collections.abc import Sequence
from pathlib import Path

from audit_helpers.errors import InputError
from audit_helpers.predictions.auditing import SCHEMA
from audit_helpers.report.publishing import REPORT, RESULTS
from audit_helpers.storage.safe_csv import write_csv
from audit_helpers.tools.compare.comparison import Audited, Comparison


def read_audits(results: Sequence[str] | None, links: Sequence[str] | None = None) -> list[Audited]:
    """Each results.json, called after its folder. With none named, those in out/compare."""
    if results is None:
        results = [str(path) for path in sorted(Path("out", "compare", "datasets").glob(f"*/{RESULTS}"))]
    paths = [
        Path(path).expanduser().absolute() for path in ([results] if isinstance(results, str) else results)
    ]
    links = links or [f"../{path.parent.name}/{REPORT}" for path in paths]
    return [_read(path, link) for path, link in zip(paths, links, strict=True)]


def _read(path: Path, link: str) -> Audited:
    try:
        stored = json.loads(path.read_bytes())
        if stored["schema"] == SCHEMA:
            return Audited.from_results(path.parent.name, link, stored)
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} cannot be read as the results of an audit. Run that audit again.") from None
    raise InputError(
        f"{path}: schema is {stored['schema']!r}, but this version reads {SCHEMA}. Upgrade rater-audit."
    )


def save_comparison(comparison: Comparison, folder: Path) -> None:
    (folder / "tables").mkdir(parents=True, exist_ok=True)
    write_csv(comparison.table(), folder / "tables" / "datasets.csv")
    write_csv(comparison.effects(), folder / "tables" / "effects.csv")
    (folder / RESULTS).write_text(
        json.dumps(comparison.to_dict(), indent=1, allow_nan=False), encoding="utf-8"
    )
