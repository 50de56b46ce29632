"""The flags in words. Nothing heavy is imported, so any command can say them."""

from collections.abc import Mapping
from typing import Any

EXTENSION_AS_EVIDENCE = "extension_as_evidence"
AUTHORITY_WITHOUT_REPRESENTATION = "authority_without_representation"
EVIDENCE_AS_EXTENSION = "evidence_as_extension"
MEANINGS = {
    EXTENSION_AS_EVIDENCE: "labels are declared to be raters' own views, but raters appear to be held to one answer",
    AUTHORITY_WITHOUT_REPRESENTATION: (
        "raters cast a binding vote without being shown to represent, or answer to, those affected"
    ),
    EVIDENCE_AS_EXTENSION: "a stable disagreement between groups of raters is treated as error",
}


def flag_sentence(paradigms: Mapping[str, Mapping[str, Any]]) -> str | None:
    """Say in one sentence which flags are raised.

    Parameters
    ----------
    paradigms : dict
        The `paradigms` object of results.json.

    Returns
    -------
    str or None
        None if no flag is raised.

    Examples
    --------
    >>> ah.paradigms.flag_sentence({"facts": {"flags": ["evidence_as_extension"]}})
    'A stable disagreement between groups of raters is treated as error.'
    """
    clauses = []
    for flag, meaning in MEANINGS.items():
        if names := [name for name, entry in paradigms.items() if flag in entry["flags"]]:
            where = " and ".join(names) if len(names) <= 2 else f"{len(names)} dimensions"
            clauses.append(f"in {where}, {meaning}" if len(paradigms) > 1 else meaning)
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}." if clauses else None
