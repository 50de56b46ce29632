"""A study: who judges which pair, when and on which side, at the smallest size that gives the power asked for."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.findings.wording import counted
from audit_helpers.model.power import Precision
from audit_helpers.reading.cells import cell_text
from audit_helpers.settings import Settings
from audit_helpers.tools.plan.pairs import TEXTS, Pairs, as_scheduled
from audit_helpers.tools.plan.plans import IMPORTING, Description, Plan, Work, numbered, roughly
from audit_helpers.tools.plan.rehearsal import REHEARSED_JUDGMENTS, CannotBeSettled, Team, blank_log, rehearse
from audit_helpers.tools.plan.request import FEWEST_RATERS, MOST_JUDGMENTS, Request

REPEAT_SHARE = 0.05
START_HOURS = (9, 15)
SCHEDULE, SURVEY = "schedule.csv", "survey.csv"
# Practice can be held fixed only with a second session. Raters count for more than further sessions do.
FEWEST_SESSIONS, USUAL_SESSIONS, ENOUGH_RATERS = 2, 4, 30
SMALLEST_SESSION = 10
MOST_OVERLAP = 10
# Where the search starts: about the standard error, in points, that one contrasting judgment would give.
SE_OF_ONE = 150.0
SEARCH_ROUNDS, CLOSE_ENOUGH = 7, 0.2
MOST_REHEARSALS = 40


@dataclass(frozen=True)
class StudyShape:
    raters: int
    sessions: int
    """For each rater."""
    session_size: int
    least_overlap: int
    most_pairs: int | None = None

    @property
    def work(self) -> int:
        """Each rater's judgments."""
        return self.sessions * self.session_size

    @property
    def judgments(self) -> int:
        return self.raters * self.work

    @property
    def first_looks(self) -> int:
        """For each rater. The rest of their work is repeats."""
        work, most_repeats = self.work, self.session_size // 2
        fresh = work - min(math.ceil(REPEAT_SHARE * work), most_repeats)
        # A multiple of the overlap gives every pair the same number of raters.
        even = fresh - fresh % self.least_overlap
        return even if work - even <= most_repeats else fresh

    @property
    def repeats(self) -> int:
        return self.work - self.first_looks

    @property
    def pairs(self) -> int:
        wanted = self.raters * self.first_looks // self.least_overlap
        return min(wanted, self.most_pairs or wanted)

    @property
    def overlap(self) -> float:
        """Raters a pair, on average."""
        return self.raters * self.first_looks / self.pairs


def write_schedule(shape: StudyShape, rng: np.random.Generator) -> pd.DataFrame:
    """A row a judgment, in each rater's order. All numbers start at 0.

    Columns: `rater`, `session`, `position`, `pair`, `swapped`, `repeat`, `survey` (answered just before this
    judgment) and `start_hour` (of the session).
    """
    pair, lateness = _deal_pairs(shape, rng)
    size, work = shape.session_size, shape.work
    placed = np.empty((shape.raters, work), dtype=int)
    first_look = np.tile(np.arange(work), (shape.raters, 1))
    for rater in range(shape.raters):
        again, earlier = _place_repeats(shape, rng)
        free = np.setdiff1d(np.arange(work), again)
        by_position = free[np.argsort(free % size + rng.random(len(free)))]
        placed[rater, by_position] = pair[rater, np.argsort(lateness[rater])]
        placed[rater, again] = placed[rater, earlier]
        first_look[rater, again] = earlier

    slot, step = np.divmod(np.arange(shape.judgments), work)
    session, position = np.divmod(step, size)
    schedule = pd.DataFrame({"rater": slot, "session": session, "position": position, "pair": placed.ravel()})
    repeat = first_look.ravel() != step
    # Left, right, right, left from fresh to late: each pair's sides are even, and do not follow the session.
    rank = schedule["position"].mask(repeat).groupby(schedule["pair"]).rank(method="first").to_numpy()
    starts_swapped = rng.random(shape.pairs) < 0.5
    swapped = (rank % 4 >= 2) ^ starts_swapped[schedule["pair"]]
    return schedule.assign(
        swapped=swapped[slot * work + first_look.ravel()] ^ repeat,
        repeat=repeat,
        survey=schedule["position"].isin([0, size // 2]),
        start_hour=_start_hours(shape, rng)[slot, step // size],
    )


def _deal_pairs(shape: StudyShape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each rater's pairs, and how late in a session (0 to 1) each should come.

    In each round, some pairs stand in a ring and the raters at even steps around it, in a new random order.
    Each takes the pairs ahead of them, the nearest to judge fresh and the farthest late. So no rater meets
    a pair twice, and a pair's raters are spread evenly from fresh to late.
    """
    rounds = max(shape.first_looks // math.ceil(shape.overlap), 1)
    looks = np.arange(rounds + 1) * shape.first_looks // rounds
    rings = looks * shape.pairs // shape.first_looks
    pairs, lateness = [], []
    for count, first, ring in zip(np.diff(looks), rings[:-1], np.diff(rings), strict=True):
        ahead = np.arange(count)
        stands = rng.permutation(shape.raters) * ring // shape.raters
        pairs.append(first + (stands[:, None] + ahead) % ring)
        lateness.append((ahead + rng.random((shape.raters, count))) / count)
    return np.hstack(pairs), np.hstack(lateness)


def _place_repeats(shape: StudyShape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The steps that are second looks, and those that they repeat: a session earlier, from its other end."""
    size = shape.session_size
    from_an_end = rng.choice(size // 2, shape.repeats, replace=False)
    position = np.where(rng.random(shape.repeats) < 0.5, from_an_end, size - 1 - from_an_end)
    session = 1 + np.arange(shape.repeats) % (shape.sessions - 1)
    return session * size + position, (session - 1) * size + size - 1 - position


def _start_hours(shape: StudyShape, rng: np.random.Generator) -> np.ndarray:
    """If every session began at one hour, time in the session could not be told from the hour of day."""
    first, last = START_HOURS
    spread = (np.arange(shape.sessions) + rng.random((shape.raters, 1))) / shape.sessions
    return rng.permuted(first + (spread * (last - first + 1)).astype(int), axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class StudyPlan(Plan):
    size_name, least_size = "raters", FEWEST_RATERS / 2
    pairs: Pairs
    shape: StudyShape
    chosen: pd.Index
    """The row of `pairs` behind each pair of the schedule."""

    @property
    def size(self) -> int:
        return self.shape.raters

    @property
    def judgments_needed(self) -> float:
        return self.judgments * self.times_needed

    @property
    def contrasting(self) -> float:
        return float(self.pairs.measures.loc[self.chosen, "contrasting"].mean())

    @property
    def session_minutes(self) -> float:
        return self.shape.session_size * self.team.seconds / 60

    def power_by_size(self) -> pd.DataFrame:
        """Columns `raters` (each doing as much as planned), `power` and `judgments`."""
        table = super().power_by_size()
        return table.assign(judgments=table["raters"] * self.shape.work)

    def describe(self) -> Description:
        shape, pairs = self.shape, self.pairs
        sizes = ("raters", "sessions", "session_size", "judgments", "pairs", "overlap", "repeats")
        figures = ("judgments_needed", "contrasting", "session_minutes")
        return Description(
            title="Study plan and pre-registration",
            headline=f"{shape.raters:,} raters, each working {shape.sessions:,} sessions of {shape.session_size:,} "
            f"judgments, {self.what_it_gives()}",
            cautions=self._cautions(),
            design={
                "Sessions": f"About {self.session_minutes:.0f} minutes each, on separate days.",
                "Pairs": f"{shape.pairs:,}, of which {self.contrasting:.0%} contrast in {self.style.noun}.",
                "Answers": ", ".join(self.team.answers) + ".",
                "Overlap": f"{round(shape.overlap, 1):g} raters a pair, spread from fresh to late.",
                "Repeats": f"Each rater sees {counted(shape.repeats, 'pair')} again, with the sides swapped.",
            },
            test=self.scored_test(),
            assumed=[
                *self.team_figures("ties", "agreement", "taste", "seconds", "session_minutes"),
                ("The pairs' gaps in style and length", f"{pairs.share:.0%} contrast", pairs.source),
            ],
            secondary=["P1", "P3", "P4", "P5"],
            steps=[] if self.pairs.texts is None else self._steps(),
            inputs=f"{SCHEDULE} --state {SURVEY}",
            figures={name: getattr(shape, name) for name in sizes}
            | {name: float(getattr(self, name)) for name in figures},
        )

    def _cautions(self) -> list[str]:
        request, shape, lines = self.request, self.shape, []
        if shortfall := self.shortfall():
            needed = "more raters on each pair"
            if math.isfinite(self.judgments_needed):
                needed = f"about {roughly(self.judgments_needed):,} judgments"
            lines.append(f"{shortfall} It would take {needed}.")
            if request.raters and shape.work + shape.session_size > (shape.most_pairs or math.inf):
                lines.append("Each rater already sees nearly every pair. Give more pairs, or more raters.")
        elif not request.raters and shape.raters == FEWEST_RATERS and self.power > request.power + 0.05:
            lines.append(
                f"This is more power than was asked for, as a plan has at least {FEWEST_RATERS} raters."
            )
        if self.session_minutes < 0.9 * self.team.session_minutes:
            lines.append(
                f"The pairs or the budget allow sessions of only {self.session_minutes:.0f} minutes, not "
                f"{self.team.session_minutes:.0f}. A shift that takes longer to build up will not show in full."
            )
        if self.precision.allowance > request.shift / 20:
            lines.append(
                "These raters agree too little for guessing to be measured reliably. The power allows for that."
            )
        return lines

    def _steps(self) -> list[str]:
        first, last = START_HOURS
        usable = len(self.pairs.measures)
        used = f"The schedule uses {self.shape.pairs:,} of the file's {usable:,} usable pairs."
        if aside := ", ".join(f"{count:,} for {reason}" for reason, count in self.set_aside.items()):
            used += f" Set aside: {aside}."
        return [
            used,
            "Each rater takes one slot, and works through it in order, one session a day, without a long break.",
            f"Sessions begin between {first}:00 and {last}:00, at the hour that the schedule gives. "
            "If all began together, time in the session could not be told from the hour of day.",
            f"At each session's start and middle, raters note their fatigue and stress, with the time, in {SURVEY}.",
            f"{IMPORTING} Each slot has a file, for a project of its own.",
            "Every choice is logged with its time. Raters are not told which style is being studied.",
        ]

    def work(self) -> Work:
        """Raters are numbered slots, not people. In the CSV, `choice` and `time` are left to fill in."""
        schedule, texts = self.schedule, self.pairs.texts
        if texts is None:
            return Work()
        shown = texts.loc[self.chosen[schedule["pair"]]].reset_index(drop=True)
        swapped = schedule["swapped"]
        for a in shown.filter(regex="_a$"):
            b = f"{a[:-1]}b"
            shown[a], shown[b] = shown[a].mask(swapped, shown[b]), shown[b].mask(swapped, shown[a])
        work = pd.DataFrame(
            {
                "rater": numbered("slot", schedule["rater"]),
                "session": schedule["session"] + 1,
                "order": schedule["session"] * self.shape.session_size + schedule["position"] + 1,
                "notice": self._notices(),
                "item": numbered("pair", schedule["pair"]),
            }
        )
        if "item" in shown:
            work["item"] = shown["item"].where(shown["item"] != "", work["item"])
        work = work.join(shown.drop(columns="item", errors="ignore"))
        table = work.assign(**work[list(TEXTS)].map(cell_text), choice="", time="")
        points = work[schedule["survey"]]
        survey = points[["rater", "session"]].assign(before_pair=points["order"])
        tables = {SCHEDULE: table, SURVEY: survey.assign(time="", fatigue="", stress="")}
        tasks = work.assign(planned_queue=work["rater"])
        return Work(tasks=tasks, name="schedule.jsonl", assigned=True, tables=tables)

    def _notices(self) -> pd.Series:
        schedule, size = self.schedule, self.shape.session_size
        start = "Begin this session at about " + schedule["start_hour"].astype(str) + ":00, on a new day. "
        place = "Pair " + (schedule["position"] + 1).astype(str) + f" of {size}."
        survey = schedule["survey"].map({True: "Answer the survey first. ", False: ""})
        end = (schedule["position"] == size - 1).map({True: " Stop after this one.", False: ""})
        return start.where(schedule["position"] == 0, "") + survey + place + end


def plan_study(request: Request, team: Team, pairs: Pairs, settings: Settings, effort: float) -> StudyPlan:
    """Rehearse a study, resize it by its precision, and repeat until it settles.

    Of `settings`, the styles, smallest effect, session gap and seed carry over. `effort` scales the rehearsals.
    """
    kept = {name: getattr(settings, name) for name in ("style", "smallest_effect", "session_gap", "seed")}
    settings = Settings(**kept, styles=as_scheduled(settings.styles), random_order=True)

    def scheduled(shape: StudyShape) -> tuple[pd.DataFrame, pd.Index]:
        rng = np.random.default_rng([settings.seed, 0])
        return write_schedule(shape, rng), pairs.draw(shape.pairs, request.contrasting, rng)

    def measured(shape: StudyShape, share: float) -> Precision:
        schedule, chosen = scheduled(shape)
        times = max(round(share * min(REHEARSED_JUDGMENTS / shape.judgments, MOST_REHEARSALS)), 2)
        rng = np.random.default_rng([settings.seed, 1])
        blank = blank_log(schedule, pairs.measures.loc[chosen], team, settings, rng)
        try:
            return rehearse(blank, team, request.shift, times, rng)
        except CannotBeSettled:
            raise InputError(
                f"The audit could not test a study of {len(schedule):,} judgments with {team.ties:.0%} ties.",
                "Give a larger --budget, a larger share of --contrasting pairs, or a past log with fewer ties.",
            ) from None

    aim = request.shift, request.power, settings.smallest_effect
    wanted = Precision(SE_OF_ONE).times_the_data(*aim) / request.contrasting
    shape = _first_shape(request, team, pairs, wanted)
    settled, stride, last_growth = False, 1.0, 1.0
    for rounds_left in reversed(range(SEARCH_ROUNDS)):
        precision = measured(shape, effort if settled else effort / 5)
        times = min(precision.times_the_data(*aim), 4)
        resized = _resized(shape, shape.judgments * times, request)
        growth = resized.judgments / shape.judgments
        is_close = abs(growth - 1) <= CLOSE_ENOUGH
        if settled and is_close:
            shape, precision = resized, precision.with_data(growth)
            break
        # Precision can grow faster than the data, as guessing gets measurable. Full steps would then overshoot.
        if (growth - 1) * (last_growth - 1) < -CLOSE_ENOUGH:
            stride /= 2
        if rounds_left:
            shape = _resized(shape, shape.judgments * times**stride, request)
        settled = is_close or rounds_left <= 3
        last_growth = growth
    schedule, chosen = scheduled(shape)
    return StudyPlan(
        request=request,
        settings=settings,
        team=team,
        precision=precision,
        validity=pairs.validity,
        set_aside=dict(pairs.set_aside),
        pairs=pairs,
        shape=shape,
        schedule=schedule,
        chosen=chosen,
    )


def _overlap(team: Team) -> int:
    """Guessing is measured from a pair's other raters, so the less they agree, the more it takes.

    Enough that those beyond the two compared hold about as much signal as noise; even, so that sides balance.
    """
    correlation = max(team.correlation, 0.01)
    return min(2 * math.ceil(1 + 0.5 / correlation), MOST_OVERLAP)


def _first_shape(request: Request, team: Team, pairs: Pairs, wanted: float) -> StudyShape:
    if wanted > MOST_JUDGMENTS and (request.budget or math.inf) > MOST_JUDGMENTS:
        raise InputError(
            f"This would take roughly {float(f'{wanted:.2g}'):,.0f} judgments, and a plan holds {MOST_JUDGMENTS:,} "
            "at most. Give a larger --shift, or a --budget."
        )
    overlap = request.overlap or _overlap(team)
    most_pairs = pairs.most(request.contrasting)
    raters = request.raters or max(FEWEST_RATERS, overlap)
    budget = min(request.budget or MOST_JUDGMENTS, MOST_JUDGMENTS)
    smallest = max(SMALLEST_SESSION, overlap)
    if budget < (least := raters * FEWEST_SESSIONS * smallest):
        raise InputError(
            f"--budget is {budget:,} judgments, but the smallest study of {raters:,} raters takes {least:,}. Give more."
        )
    size = round(60 * team.session_minutes / team.seconds)
    size = min(size, budget // (raters * FEWEST_SESSIONS), (most_pairs or budget) // FEWEST_SESSIONS)
    size = max(size, smallest)
    if most_pairs and most_pairs < FEWEST_SESSIONS * size:
        cause = f"{most_pairs} pairs are too few for an --overlap of {overlap}."
        raise InputError(cause, "Lower it, or give more.")
    sessions = int(np.clip(min(wanted, budget) // (ENOUGH_RATERS * size), FEWEST_SESSIONS, USUAL_SESSIONS))
    sessions = min(sessions, (most_pairs or budget) // size, budget // (raters * size))
    return _resized(StudyShape(raters, sessions, size, overlap, most_pairs), wanted, request)


def _resized(shape: StudyShape, judgments: float, request: Request) -> StudyShape:
    """With more or fewer raters, or sessions if the raters are given. Never over the budget."""
    budget = min(request.budget or MOST_JUDGMENTS, MOST_JUDGMENTS)
    if request.raters:
        step = shape.raters * shape.session_size
        most = min(budget // step, (shape.most_pairs or budget) // shape.session_size)
        return replace(shape, sessions=max(min(math.ceil(judgments / step), most), FEWEST_SESSIONS))
    raters = min(math.ceil(judgments / shape.work), budget // shape.work)
    return replace(shape, raters=max(raters, FEWEST_RATERS, shape.least_overlap))
