"""What each dimension's raters are for, and so what counts as an error: audit.toml's [dimensions.NAME] tables."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from audit_helpers.errors import InputError
from audit_helpers.log.log import Log
from audit_helpers.reading.answers import match_dimension
from audit_helpers.settings import require_one_of

# Each paradigm, and the aggregations that suit it. The first is assumed when none is declared.
PARADIGMS = {"extension": ("gold", "majority"), "evidence": ("distribution",), "authority": ("vote",)}
GROUP_COLUMNS = ("group", "team", "language")
_AGGREGATIONS = [name for names in PARADIGMS.values() for name in names]
_OPTIONS = {"paradigm": PARADIGMS, "aggregation": _AGGREGATIONS, "group_column": GROUP_COLUMNS}
_KINDS = {bool: "true or false", str: "text in quotes"}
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

    @property
    def has_one_right_answer(self) -> bool:
        """False for raters' own views or votes, which no majority makes wrong."""
        return self.paradigm not in ("evidence", "authority")


def declaration_of(log: Log) -> Declaration:
    # A part of a log may lack a dimension that is declared.
    return read_declarations(log.settings.dimensions, (log.whole or log).dimensions)[log.dimension]


def read_declarations(
    tables: Mapping[str, Mapping[str, object]], dimensions: Iterable[str]
) -> dict[str, Declaration]:
    """A declaration for each of the log's `dimensions`, from `settings.dimensions`. It may be blank."""
    dimensions = list(dimensions)
    declared = {}
    for name, table in tables.items():
        try:
            dimension = match_dimension(name, dimensions)
            if dimension is None:
                raise InputError(f"the log has no such dimension. Use one of: {', '.join(dimensions)}.")
            if dimension in declared:
                raise InputError(f"another table already declares {dimension}. Keep one of them.")
            declared[dimension] = _declaration(table)
        except InputError as error:
            raise InputError(f"[dimensions.{name}] in the settings: {error}") from None
    return {dimension: declared.get(dimension, Declaration()) for dimension in dimensions}


def _declaration(table: Mapping[str, object]) -> Declaration:
    given = vars(Declaration())
    for key, value in table.items():
        require_one_of(key, given, "key of a dimension")
        kind = type(given[key])
        if key in _OPTIONS:
            require_one_of(value, _OPTIONS[key], f"known {key}")
        elif kind in _KINDS and not isinstance(value, kind):
            raise InputError(f"{key} is {value!r}, but must be {_KINDS[kind]}.")
        given[key] = value.strip() if isinstance(value, str) else value
    given["affected_groups"] = _shares(given["affected_groups"])
    declared = Declaration(**given)
    if table.get("quality_weights") and not declared.has_one_right_answer:
        raise InputError("quality_weights is for extension dimensions only: it silences dissent. Remove it.")
    return declared


def _shares(groups: object) -> dict[str, float | None]:
    if not isinstance(groups, list | tuple | Mapping) or not all(
        isinstance(n, str) and n.strip() for n in groups
    ):
        raise InputError("affected_groups must be shares, such as { teens = 0.3, adults = 0.7 }, or names.")
    if len({name.strip().casefold() for name in groups}) < len(groups):
        raise InputError("affected_groups names a group twice. Keep one.")
    if not isinstance(groups, Mapping) or not groups:
        return dict.fromkeys(name.strip() for name in groups)
    for name, share in groups.items():
        if isinstance(share, bool) or not isinstance(share, int | float) or not 0 < share < math.inf:
            raise InputError(f"affected_groups gives {name} {share!r}, but a share is a number above 0.")
    total = sum(groups.values())
    if not any(math.isclose(total, whole, rel_tol=_ROUNDING) for whole in (1, 100)):
        raise InputError(f"the shares in affected_groups add up to {total:g}. Make that 1, or 100.")
    return {name.strip(): share / total for name, share in groups.items()}
