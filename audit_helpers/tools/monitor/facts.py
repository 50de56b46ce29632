"""What a history knows beside its rows: its settings, its styles and the names of its groups."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from audit_helpers.log.disclosure import MOST_GROUPS, SMALLEST_GROUP
from audit_helpers.log.log import Log
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.settings import Settings
from audit_helpers.tools.monitor.compatibility import meanings
from audit_helpers.tools.monitor.groups import GroupNames
from audit_helpers.tools.monitor.history import History
from audit_helpers.tools.monitor.rows import BY, NOT_GIVEN, TEAM, group_columns, groups_of, salted_teams

# These apply to the whole history, whichever run gave them.
TEST_SETTINGS = ("style", "session_gap", "smallest_effect", "random_order")


@dataclass(frozen=True, kw_only=True)
class Facts:
    given: dict[str, Any]
    """The TEST_SETTINGS."""
    dimension: str | None
    """The primary one, if a run named it."""
    meanings: list[dict[str, str]]
    validities: dict[str, float]
    """Of each style that a delivery defined or scored."""
    group_names: GroupNames
    team_column: str
    """What the user calls the teams, if they asked for them with `by`."""

    @classmethod
    def of(cls, history: History) -> "Facts":
        names = {TEAM: history.fact("teams", {})} | history.fact("groups", {})
        return cls(
            given=history.fact("settings"),
            dimension=history.fact("dimension"),
            meanings=meanings(history),
            validities=history.fact("styles", {}),
            group_names={
                column: {int(hashed): name for hashed, name in sorted(own.items(), key=lambda pair: pair[1])}
                for column, own in names.items()
            },
            team_column=history.fact("team column", TEAM),
        )

    @property
    def settings(self) -> Settings:
        return Settings(**self.given)

    @property
    def styles(self) -> dict[str, Style]:
        """Their words and validity. They score nothing, as the rows hold the scores."""
        own = {
            name: replace(STYLES.get(name) or Style.named(name), validity=validity)
            for name, validity in self.validities.items()
        }
        return dict(STYLES) | own


def record_facts(history: History, log: Log, kept: pd.DataFrame) -> list[str]:
    """Note what a delivery says of the whole history. Returns a sentence for each change that the user should know."""
    validities = {
        name: style.validity
        for name, style in log.styles.items()
        if f"{name}_first" in log.judgments or name == log.settings.style
    }
    history.set_fact("styles", history.fact("styles", {}) | validities)
    return [*_name_groups(history, log, kept), *_adopt_settings(history, log)]


def _name_groups(history: History, log: Log, kept: pd.DataFrame) -> list[str]:
    """A group of one may well bear its rater's name, so a name is kept only once the group is large enough to show."""
    known, delivered = {TEAM: history.fact("teams", {})} | history.fact("groups", {}), groups_of(log)
    for column, values in delivered.items():
        names = pd.Series(values.unique(), dtype=str).sort_values()
        sizes = kept[kept[column] != NOT_GIVEN].groupby(column)["rater"].nunique()
        large = set(sizes[sizes >= SMALLEST_GROUP].nlargest(MOST_GROUPS).index.tolist())
        hashes = salted_teams(names, history.salt).tolist()
        found = {str(hashed): name for hashed, name in zip(hashes, names, strict=True) if hashed in large}
        known[column] = found | known.get(column, {})
        # A person goes by a part of their keyed hash, which is the same in every delivery.
        people = log.names_of_people(column.removeprefix(BY), known[column].values())
        known[column] |= {key: f"person {key[-6:]}" for key, name in known[column].items() if name in people}
    history.set_fact("teams", known.pop(TEAM))
    history.set_fact("groups", known)
    if (own := log.reading.columns.get(TEAM)) in log.settings.by:
        history.set_fact("team column", own)
    return [
        f"Earlier deliveries had --by {column.removeprefix(BY)}, and this one does not. Give it on every run."
        for column in group_columns(kept)
        if column != TEAM and column not in delivered
    ]


def _adopt_settings(history: History, log: Log) -> list[str]:
    earlier = history.fact("settings", {})
    given = {name: getattr(log.settings, name) for name in TEST_SETTINGS}
    history.set_fact("settings", given)
    if log.settings.dimension or log.settings.columns.get("choice"):
        history.set_fact("dimension", log.dimension)
    return [
        f"The setting {name} was {earlier[name]} and is now {value}, for the whole history."
        for name, value in given.items()
        if earlier.get(name, value) != value
    ]
