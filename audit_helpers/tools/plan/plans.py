"""What every kind of plan gives: its power, its words, and the work to hand out."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from audit_helpers.findings.finding import as_scored
from audit_helpers.log.sentinels import SentinelKey
from audit_helpers.model.power import Precision
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.settings import Settings
from audit_helpers.tools.plan.rehearsal import Team
from audit_helpers.tools.plan.request import Request

IMPORTING = (
    "In Label Studio, make a project from label_studio/config.xml, import the tasks beside it, and keep sampling "
    "sequential. For Argilla, use argilla/settings.json and the records beside it."
)


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a plan says for itself, on its page and in the terminal."""

    title: str
    headline: str
    cautions: list[str]
    """Wherever the plan is not what was asked for."""
    design: dict[str, str]
    test: str
    """How P2 will be tested."""
    secondary: list[str]
    """The predictions beside P2 that the work can test."""
    assumed: list[tuple[str, str, str]]
    """What the power rests on: each figure's name, its value and where it came from."""
    steps: list[str]
    """Empty if there is no work to hand out."""
    inputs: str
    """What `rater-audit run` takes to audit the finished work, besides the plan's settings."""
    figures: dict[str, float]
    """For results.json."""


@dataclass(frozen=True, kw_only=True)
class Work:
    """What is handed out."""

    tasks: pd.DataFrame | None = None
    """In the order of work, with their texts as they came. `planned_queue` divides them among raters."""
    name: str = ""
    """Of the JSON Lines file that holds the tasks."""
    assigned: bool = False
    """Whether their `rater` is who the plan wants, and not just a column of the user's."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """CSV files, by name."""
    key: SentinelKey | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan(ABC):
    """Sentinels, second looks or a study, with the power that it gives."""

    size_name: ClassVar[str]
    """The column of `power_by_size` that says how large the plan is."""
    least_size: ClassVar[float] = 1
    request: Request
    settings: Settings
    """To audit the finished work with."""
    team: Team
    precision: Precision
    schedule: pd.DataFrame
    validity: float = 1.0
    """Of the score that P2 will go by."""
    set_aside: dict[str, int] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.schedule)

    @property
    def judgments(self) -> int:
        """How many the plan adds."""
        return len(self.schedule)

    @property
    def hours(self) -> float:
        return self.judgments * self.team.seconds / 3600

    def power_by_size(self) -> pd.DataFrame:
        """The `power` of larger and smaller plans."""
        widest = 2 * (self.times_needed if 1 < self.times_needed < math.inf else 1.0)
        sizes = np.unique(np.linspace(self.least_size, widest * self.size, 40).round()).astype(int)
        power = [self.power_of(self.precision.with_data(size / self.size)) for size in sizes]
        return pd.DataFrame({self.size_name: sizes, "power": power})

    @abstractmethod
    def describe(self) -> Description: ...

    @abstractmethod
    def work(self) -> Work: ...

    @property
    def power(self) -> float:
        return self.power_of(self.precision)

    @property
    def shift_found(self) -> float:
        return self.precision.shift_found(self.request.power, self.settings.smallest_effect)

    @property
    def times_needed(self) -> float:
        """How many times this work would give the power asked for."""
        asked = self.request
        return self.precision.times_the_data(asked.shift, asked.power, self.settings.smallest_effect)

    @property
    def threshold(self) -> float:
        return as_scored(self.settings.smallest_effect, self.validity)

    @property
    def style(self) -> Style:
        return STYLES.get(self.settings.style) or Style.named(self.settings.style)

    def power_of(self, precision: Precision | None) -> float:
        """For the shift that was asked for. None stands for work that could give no verdict."""
        smallest = self.settings.smallest_effect
        return precision.chance_of_support(self.request.shift, smallest) if precision else 0.0

    def power_by_shift(self) -> pd.DataFrame:
        """Columns `shift` and `power`, for the work as planned."""
        shifts = np.linspace(0, 1.6 * max(self.request.shift, self.shift_found), 49)
        power = [self.precision.chance_of_support(shift, self.settings.smallest_effect) for shift in shifts]
        return pd.DataFrame({"shift": shifts, "power": power})

    def what_it_gives(self) -> str:
        shift = f"a shift of {self.request.shift:g} points in the taste for {self.style.noun}"
        return f"give {percent(self.power)} power for {shift}."

    def shortfall(self) -> str:
        """Empty if the plan has the power that was asked for."""
        if self.power >= self.request.power - 0.01:
            return ""
        only = f"only for a shift of {self.shift_found:.1f} points"
        return f"This falls short of {percent(self.request.power)} power, which it has {only}."

    def scored_test(self, behaviour: str = "how often they choose {} of a pair") -> str:
        return (
            f"From fresh to late in a session, raters change {behaviour.format(self.style.more)}, as scored. The "
            "test is two-sided. It holds fixed each rater's habits, side, the other styles, practice and guessing."
        )

    def team_figures(self, *names: str) -> list[tuple[str, str, str]]:
        """Some of the team's figures, for `Description.assumed`."""
        team, style = self.team, self.style.noun
        figures = {
            "ties": ("Judgments that are ties", f"{team.ties:.0%}"),
            "agreement": ("Two raters who both pick a side agree", f"{team.agreement:.0%}"),
            "taste": (f"A response 1 SD ahead in {style} wins", f"{0.5 + team.taste:.0%}"),
            "seconds": ("Seconds a judgment", f"{team.seconds:.0f}"),
            "session_minutes": ("Minutes a session", f"{team.session_minutes:.0f}"),
        }
        if team.rates:
            del figures["ties"]
            figures["agreement"] = "Correlation between two raters' ratings", f"{team.correlation:.2f}"
            figures["taste"] = f"Points for 1 SD above the mean in {style}", f"{100 * team.taste:+.0f}"
        sources = dict.fromkeys(team.learned, "the log")
        sources |= {name: "you" for name in names if getattr(self.request, name, None)}
        return [(*figures[name], sources.get(name, "assumed")) for name in names if name in figures]


def percent(chance: float) -> str:
    if chance > 0.99:
        return "over 99%"
    return "under 1%" if chance < 0.01 else f"{chance:.0%}"


def roughly(count: float) -> int:
    return int(float(f"{count:.2g}"))


def numbered(word: str, numbers: pd.Series) -> pd.Series:
    """Names such as slot-01, from numbers that start at 0."""
    digits = len(str(numbers.max() + 1))
    return f"{word}-" + (numbers + 1).astype(str).str.zfill(digits)
