"""What a simulated team is like, what is really going on in it, and the steps at which a workflow can change it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError

FIRST_DAY = pd.Timestamp("2026-03-02", tz="UTC")
GAPS = ["authenticity", "length", "formatting", "quality", "flattery", "sales_pitch"]
# What an item may say about itself in the log. Names that end in _a and _b follow the sides.
ITEM_LABELS = ["model_a", "model_b", "gold", "category"]


@dataclass(frozen=True)
class Workflow:
    """One feature of how a queue is run. The steps come in this order, and each does nothing by default.

    `work` has a row a judgment, in each rater's order.
    """

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Change who works when, and under what conditions."""
        return work

    def assign(self, work: pd.DataFrame, item: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Change which judgments share an item."""
        return item

    def describe(self, items: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Change the items' GAPS, or add ITEM_LABELS. `items` has a row an item."""
        return items

    def arrange(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Change the order in which each rater meets their items."""
        return work

    def tiredness(self, work: pd.DataFrame, straight: np.ndarray) -> np.ndarray:
        """How much of the planted shift each judgment gets. `straight` is 0 when fresh and 1 when late."""
        return straight

    def direction(self, work: pd.DataFrame) -> np.ndarray | float:
        """-1 for judgments that planted effects move the other way."""
        return 1.0

    def lean(self, work: pd.DataFrame) -> np.ndarray | float:
        """Logits for response a that owe nothing to the rater's state."""
        return 0.0

    def follow_up(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Hand out items in the light of the votes so far. A row whose `vote` is missing is judged anew."""
        return work

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Change the votes, or their order, once they are all cast."""
        return work

    def record(self, plain: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
        """Change what the tool writes down."""
        return plain

    def add_rows(self, plain: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Add rows that are no rater's answers, after the others."""
        return plain


def fresh_to_late(values: np.ndarray) -> np.ndarray:
    """0 at the 10th percentile, and 1 at the 90th."""
    fresh, late = np.quantile(values, [0.1, 0.9])
    return (values - fresh) / max(late - fresh, 1e-9)


def as_answers(votes: pd.Series | np.ndarray) -> np.ndarray:
    """Votes as a log spells them. A missing one stays missing."""
    return pd.Series(votes).map({1: "a", 0: "tie", -1: "b"}).to_numpy(dtype=object)


def other_way_round(shown: pd.DataFrame, swapped: np.ndarray | bool) -> pd.DataFrame:
    """Where `swapped`, columns that end in _a and _b change places, and gold follows."""
    other = {"a": "b", "b": "a"}
    turned = {name: shown[name[:-1] + other[name[-1]]] for name in shown if name.endswith(("_a", "_b"))}
    if "gold" in shown:
        turned["gold"] = shown["gold"].map(other)
    return shown.assign(**{name: np.where(swapped, values, shown[name]) for name, values in turned.items()})


def clock(work: pd.DataFrame, minutes: pd.Series | float) -> pd.Series:
    """The time at so many minutes into each session. No one works at weekends."""
    calendar_day = work["day"] + 2 * (work["day"] // 5)
    seconds = (calendar_day * 1440 + work["start"].round() + minutes) * 60
    return FIRST_DAY + pd.to_timedelta(seconds.round().astype("int64"), unit="s")


@dataclass(frozen=True, kw_only=True)
class World:
    """The first three are in points of preference for the more authentic response, from fresh to late."""

    shift: float = 0.0
    stress_effect: float = 0.0
    afternoon_shift: float = 0.0
    flattery_shift: float = 0.0
    """Points of preference for the one response of a pair that flatters, from fresh to late. Needs `manners`."""
    sales_pitch_shift: float = 0.0
    """The same for a sales pitch, which no built-in style measures."""

    kind: Literal["pairs", "ratings"] = "pairs"
    responses: int = 2
    """With three or four a task, raters rank them, and `judgments` counts the rankings."""
    careless: float = 0.0
    """The share of raters who click at random."""
    manners: bool = False
    """Some responses flatter, hedge, refuse or make a sales pitch."""
    categories: bool = False
    """The log says what each prompt is about."""
    raters: int = 40
    judgments: int = 12_000
    raters_per_item: int = 3
    shuffled_sides: bool = False
    tie_rate: float = 0.08
    graded: bool = False
    page: int = 1
    """Judgments that share one submit time."""
    busiest_share: float = 0.0
    """The share of the work that one rater does, if it is more than the others'."""
    emotional_share: float = 0.85
    one_session: bool = False
    shared_conditions: bool = False
    """An item's raters reach it at about the same point of their sessions."""
    merit: float = 1.6
    """How strongly helpfulness decides a choice. At 1.6, two raters who both pick a side agree about 72% of
    the time."""

    taste: float = 0.7
    """For authenticity, in logits for 1 SD of the gap."""

    long_session_taste: bool = False
    """Raters who work long sessions always had another taste."""
    long_session_careless: bool = False
    busy_taste: bool = False
    queue: bool = False
    """Pairs whose more authentic response is the less helpful one come late."""
    practice: bool = False
    guessing: bool = False
    tired_short: bool = False
    tired_side: bool = False
    tired_ties: bool = False
    quitting: bool = False
    """Raters tend to end a session after choosing against authenticity."""
    slow_choices: bool = False
    """Choosing against authenticity takes much longer."""
    team_shock: bool = False
    """For one hour of each day, the whole team's taste jumps one way or the other."""
    workflows: tuple[Workflow, ...] = ()
    """How the queue is run. Each of their steps is taken in this order."""

    def __post_init__(self) -> None:
        if not 1 <= self.raters_per_item <= self.raters <= self.judgments:
            raise InputError(
                f"Cannot simulate {self.judgments} judgments by {self.raters} raters at "
                f"{self.raters_per_item} an item. "
                "Give at least one rater an item, as many raters as that, and a judgment for each."
            )
        if max(abs(points) for points in (*self.taste_effects.values(), *self.manner_shifts.values())) > 30:
            raise InputError("A planted effect can be at most 30 points. Give a smaller one.")
        for name in ("careless", "emotional_share"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} is {getattr(self, name):g}. Give a share from 0 to 1.")
        if self.responses not in (2, 3, 4):
            raise InputError(f"Cannot simulate {self.responses} responses a task. Give 2, 3 or 4.")
        if self.responses > 2 and (self.workflows or self.tie_rate or self.kind == "ratings"):
            raise InputError("This world has no rankings. Start from the world rankings-clean.")
        if any(self.manner_shifts.values()) and not (self.manners and self.kind == "pairs"):
            cause = "This world has no pairs that differ in manners."
            raise InputError(cause, "Start from the world vendor-clean.")

    @property
    def careless_raters(self) -> int:
        return round(self.careless * self.raters)

    @property
    def taste_effects(self) -> dict[str, float]:
        """What is planted in the taste for authenticity, by state."""
        return {"minutes": self.shift, "stress": self.stress_effect, "afternoon": self.afternoon_shift}

    @property
    def manner_shifts(self) -> dict[str, float]:
        return {"flattery": self.flattery_shift, "sales_pitch": self.sales_pitch_shift}
