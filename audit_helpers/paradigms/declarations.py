"""The [dimensions.NAME] tables of audit.toml, checked."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from audit_helpers.errors import InputError
from audit_helpers.reading.answers import match_dimension
from audit_helpers.settings import require_one_of

# Each paradigm, and the aggregations that suit it. The first is assumed when none is declared.
PARADIGMS = {"extension": ("gold", "majority"), "evidence": ("distribution",), "authority": ("vote",)}
AGGREGATIONS = ("gold", "majority", "distribution", "vote")
GROUP_COLUMNS = ("group", "team", "language")
_SWITCHES = ("held_to_gold", "removes_dissenters", "quality_weights", "per_rater_table", "pair_table")
_ROUNDING = 0.02


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """What the user says of one dimension. The names are the keys of its table."""

    paradigm: str | None = None
    reason: str = ""
    aggregation: str | None = None
    """How the user's own pipeline combines the labels."""
    held_to_gold: bool = False
    removes_dissenters: bool = False
    quality_weights: bool = True
    affected_groups: Mapping[str, float | None] = field(default_factory=dict)
    """Each group's share of the population, or None for all where they were only named."""
    group_column: str | None = None
    standard_set_by: str = ""
    updates: str = ""
    accountable: str = ""
    appeal: str = ""
    per_rater_table: bool = False
    pair_table: bool = False


def read_declarations(
    tables: Mapping[str, Mapping[str, Any]], dimensions: Iterable[str]
) -> dict[str, Declaration]:
    """A declaration for each of the log's `dimensions`, from `settings.dimensions`. It may be blank."""
    dimensions, declared = list(dimensions), {}
    for name, table in tables.items():
        try:
            dimension = match_dimension(name, dimensions)
            if dimension is None:
                raise InputError(
                    "the log has no such dimension. Remove the table, "
                    f"or name it after one of: {', '.join(dimensions)}."
                )
            if dimension in declared:
                raise InputError(f"another table already declares {dimension}. Keep one of them.")
            declared[dimension] = _declaration(table)
        except InputError as error:
            raise InputError(f"[dimensions.{name}] in the settings: {error}") from None
    return {dimension: declared.get(dimension, Declaration()) for dimension in dimensions}


def as_switch(name: str, value: bool | str) -> bool:
    """A notebook's true-or-false parameter, which papermill may pass as text."""
    if str(value).lower() not in ("true", "false"):
        raise InputError(f"{name} is {value!r}, but must be True or False.")
    return str(value).lower() == "true"


def _declaration(table: Mapping[str, Any]) -> Declaration:
    known = {"paradigm": PARADIGMS, "aggregation": AGGREGATIONS, "group_column": GROUP_COLUMNS}
    given: dict[str, Any] = {}
    for key, value in table.items():
        require_one_of(key, [entry.name for entry in fields(Declaration)], "key of a dimension")
        if key in known:
            require_one_of(value, known[key], f"known {key}")
        elif key == "affected_groups":
            value = _shares(value)
        elif key in _SWITCHES and not isinstance(value, bool):
            raise InputError(f"{key} is {value!r}, but must be true or false.")
        elif key not in _SWITCHES and not isinstance(value, str):
            raise InputError(f"{key} is {value!r}, but must be text in quotes.")
        given[key] = value.strip() if isinstance(value, str) else value
    if given.get("quality_weights") and given.get("paradigm") in ("evidence", "authority"):
        raise InputError(
            "quality_weights is for extension dimensions only: elsewhere it would silence dissent. Remove it."
        )
    return Declaration(**given)


def _shares(groups: Any) -> dict[str, float | None]:
    listed = isinstance(groups, list | tuple)
    if not (listed or isinstance(groups, Mapping)) or not all(
        isinstance(name, str) and name.strip() for name in groups
    ):
        raise InputError(
            "affected_groups must be shares, such as { teens = 0.3, adults = 0.7 }, or a list of names."
        )
    if len({name.strip().casefold() for name in groups}) < len(groups):
        raise InputError("affected_groups names a group twice. Keep one.")
    if listed or not groups:
        return dict.fromkeys(name.strip() for name in groups)
    for name, share in groups.items():
        if isinstance(share, bool) or not isinstance(share, int | float) or not 0 < share < math.inf:
            raise InputError(
                f"the share of {name} in affected_groups is {share!r}, but must be a number above 0."
            )
    total = sum(groups.values())
    if not any(math.isclose(total, whole, rel_tol=_ROUNDING) for whole in (1, 100)):
        raise InputError(
            f"the shares in affected_groups add up to {total:g}. Make them add up to 1, or to 100."
        )
    return {name.strip(): share / total for name, share in groups.items()}
