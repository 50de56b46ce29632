"""What the index notebook reads and writes."""

import json
from collections.abc import Sequence
from pathlib import Path

from audit_helpers.errors import InputError
from audit_helpers.findings.auditing import SCHEMA
from audit_helpers.report.publishing import REPORT
from audit_helpers.storage.addresses import Place, place
from audit_helpers.storage.results import RESULTS, ResultsFolder
from audit_helpers.tools.compare.comparison import Audited, Comparison


def read_audits(
    results: str | Path | Sequence[str] | None, links: Sequence[str] | None = None
) -> list[Audited]:
    """Read the results of audits that have been run, by this release or an earlier one.

    Parameters
    ----------
    results : str or list of str or None
        Each dataset's results.json, or its folder, after which it is called. None takes all in out/compare/datasets.
    links : list of str, optional
        Each one's report, as seen from the index. By default, in a folder beside the index's.

    Returns
    -------
    list of Audited
        For `compare_datasets`.

    Examples
    --------
    >>> ah.compare.read_audits([])
    []
    """
    if results is None:
        results = [str(path) for path in sorted(Path("out", "compare", "datasets").glob(f"*/{RESULTS}"))]
    given = [place(path) for path in ([results] if isinstance(results, str | Path) else results)]
    given = [path.absolute() if isinstance(path, Path) else path for path in given]
    files = [path / RESULTS if path.is_dir() else path for path in given]
    links = links or [f"../{file.parent.name}/{REPORT}" for file in files]
    return [_read(file, link) for file, link in zip(files, links, strict=True)]


def _read(file: Place, link: str) -> Audited:
    try:
        stored = json.loads(file.read_bytes())
        if stored["schema"] == SCHEMA:
            return Audited.from_results(file.parent.name, link, stored)
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{file} cannot be read as the results of an audit.", "Run that audit again."
        ) from None
    cause = f"schema is {stored['schema']!r}, but this version reads {SCHEMA}."
    raise InputError(cause, "Upgrade rater-audit.", file=str(file))


def save_comparison(comparison: Comparison, folder: str | Path | None = None) -> None:
    """Write results.json, and the tables of datasets, effects and changes.

    Parameters
    ----------
    comparison : Comparison
    folder : str, optional
        `out/notebooks` by default.

    Examples
    --------
    >>> ah.compare.save_comparison(ah.compare.compare_datasets([]), out_dir)
    """
    out = ResultsFolder(Path(str(place(folder or "out/notebooks"))))
    out.write_table("datasets", comparison.table())
    out.write_table("effects", comparison.effects())
    out.write_table("changes", comparison.changes())
    out.write_json(comparison.to_dict())
