"""What a simulated team is like, and what is really going on in it."""

from dataclasses import dataclass, replace
from typing import Literal

from audit_helpers.errors import InputError
from audit_helpers.simulating.workflow import Workflow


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
        if not 0 <= self.careless <= 1:
            raise InputError(f"careless is {self.careless:g}. Give a share of the raters, from 0 to 1.")
        if self.responses not in (2, 3, 4):
            raise InputError(f"Cannot simulate {self.responses} responses a task. Give 2, 3 or 4.")
        if self.responses > 2 and (self.workflows or self.tie_rate or self.kind == "ratings"):
            raise InputError("This world has no rankings. Start from the world rankings-clean.")
        if any(self.manner_shifts.values()) and not (self.manners and self.kind == "pairs"):
            raise InputError(
                "This world has no pairs that differ in manners. Start from the world vendor-clean."
            )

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


COMBINED = World(
    long_session_taste=True,
    busy_taste=True,
    queue=True,
    practice=True,
    guessing=True,
    tired_short=True,
    tired_side=True,
)

WORLDS = {
    "clean": World(),
    "long-session-taste": World(long_session_taste=True),
    "queue": World(queue=True),
    "taste-and-queue": World(long_session_taste=True, queue=True),
    "practice": World(practice=True),
    "guessing": World(guessing=True),
    "tired-short": World(tired_short=True),
    "tired-side": World(tired_side=True),
    "tired-ties": World(tired_ties=True),
    "long-session-careless": World(long_session_careless=True),
    "weak-agreement-guessing": World(merit=0.15, guessing=True),
    "one-session": World(one_session=True, raters=120),
    "quitting": World(quitting=True),
    "slow-choices": World(slow_choices=True),
    "team-shock": World(team_shock=True),
    "busy-taste": World(busy_taste=True),
    "combined": COMBINED,
    "shift": World(shift=-7),
    "shift-low-agreement": World(shift=-7, merit=1.0),
    "shift-strong-taste": World(shift=-7, taste=1.8),
    "shift-in-favour": World(shift=7),
    "shared-shift": World(shift=-7, shared_conditions=True),
    "combined-and-shift": replace(COMBINED, shift=-7),
    "stress": World(stress_effect=-10),
    "afternoon": World(afternoon_shift=-7),
}

SHAPES: dict[str, dict] = {
    "8 raters": {"raters": 8},
    "400 raters": {"raters": 400},
    "1 an item": {"raters_per_item": 1},
    "2 an item": {"raters_per_item": 2},
    "5 an item": {"raters_per_item": 5},
    "shuffled sides": {"shuffled_sides": True},
    "many ties": {"tie_rate": 0.4},
    "graded": {"graded": True},
    "pages of ten": {"page": 10},
    "one does half": {"busiest_share": 0.5},
    "90% factual": {"emotional_share": 0.1},
}
