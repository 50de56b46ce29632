"""Have simulated raters, as noisy as the user's own, follow a schedule, and see how well the audit measures them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special, stats
from scipy.sparse.linalg import lsqr

from audit_helpers.design.shift import estimate_shift, separate_from_hour
from audit_helpers.log.build import build_log
from audit_helpers.log.gaps import missing_for_style, standard_gap
from audit_helpers.log.log import Log
from audit_helpers.model.agreement import intraclass_correlation
from audit_helpers.model.effect import Effect
from audit_helpers.model.power import Precision
from audit_helpers.reading import Reading
from audit_helpers.scoring.styles import STYLES
from audit_helpers.settings import Settings

FEWEST_TO_LEARN_FROM = 200
# Outside these, a past session says more about how work was handed out than about how long a shift is.
SESSION_MINUTES = (20.0, 240.0)
# Assumed, since few logs could show them. Raters' own tastes and sides have this SD, beside a noise with an SD
# of 1; the shift differs between raters by this share of itself.
OWN_HABITS, OWN_SHIFT = 0.1, 0.5
MOST_MERIT_FROM_MODELS = 0.8
# With fewer rehearsed judgments than this, the estimator's gain is too noisy to go by.
JUDGMENTS_FOR_GAIN = 100_000
LEAST_Z = 0.1
PACE_SPREAD, DURATION_SPREAD = 0.2, 0.5
REHEARSED_JUDGMENTS = 300_000


@dataclass(frozen=True)
class Team:
    """The defaults are assumptions. `learned` names the fields that a past log replaced."""

    ties: float = 0.1
    agreement: float = 0.7
    """How often two raters who both pick a side pick the same one."""
    taste: float = 0.1
    """How far above a half a response 1 SD ahead in the style wins, among judgments that pick a side."""
    seconds: float = 60.0
    session_minutes: float = 60.0
    raters: int = 30
    weekly: float | None = None
    """Judgments a week."""
    answers: tuple[str, ...] = ("A", "Tie", "B")
    """What they choose from."""
    rates: bool = False
    """Whether they rate single responses."""
    learned: tuple[str, ...] = ()

    @property
    def correlation(self) -> float:
        """Between two raters' answers on one item. For ratings, `agreement` is set so as to give it."""
        return (2 * self.agreement - 1) * (1 - self.ties)


def learn_team(log: Log | None) -> Team:
    """Whatever the log holds at least 200 observations of."""
    if log is None:
        return Team()
    found = _noise(log) | _pace(log)
    team = Team(raters=log.judgments["rater"].nunique(), learned=tuple(found))
    team = replace(team, **found)  # type: ignore[arg-type]
    return replace(team, ties=0.0, rates=True) if log.kind == "ratings" else team


def _noise(log: Log) -> dict[str, float]:
    judgments, rates = log.tested, log.kind == "ratings"
    found = {}
    tied = (judgments["first"] == 0.5) & (not rates)
    if not rates and len(judgments) >= FEWEST_TO_LEARN_FROM:
        found["ties"] = float(tied.mean())
    decided = judgments[~tied & ~judgments["repeat"]]
    # Gold pairs are easy and widely shared, so they would flatter the raters' agreement.
    shared = decided[decided["gold"].isna()] if "gold" in decided else decided
    shared = shared[shared.duplicated("item", keep=False)]
    if shared.duplicated("item").sum() >= FEWEST_TO_LEARN_FROM:
        first, item = shared["first"], shared["item"]
        if rates:
            found["agreement"] = 0.5 + intraclass_correlation(first.to_numpy(), item.to_numpy()) / 2
        else:
            votes = first.groupby(item).agg(["sum", "size"])
            split = 2 * votes["sum"] * (votes["size"] - votes["sum"]) / (votes["size"] - 1)
            found["agreement"] = float(1 - split.sum() / len(shared))
    if len(judgments) and not missing_for_style(log, log.settings.style):
        gap = standard_gap(log, log.settings.style).loc[decided.index].fillna(0)
        if (gap != 0).sum() >= FEWEST_TO_LEARN_FROM:
            middle = judgments["first"].mean() if rates else 0.5
            found["taste"] = float(gap @ (decided["first"] - middle) / (gap @ gap))
    return found


def _pace(log: Log) -> dict[str, float]:
    judgments = log.judgments
    if "minutes" in judgments:
        ends = judgments.groupby("session")[["minutes", "position"]].max()
        if ends["position"].sum() >= FEWEST_TO_LEARN_FROM and ends["minutes"].sum() > 0:
            # Of the session that a typical judgment was made in, and not of the many short visits.
            typical = np.quantile(ends["minutes"], 0.5, weights=ends["position"], method="inverted_cdf")
            days = max((judgments["time"].max() - judgments["time"].min()).days + 1, 7)
            return {
                "weekly": 7 * len(judgments) / days,
                "seconds": max(float(60 * ends["minutes"].sum() / ends["position"].sum()), 1.0),
                "session_minutes": float(np.clip(np.round(typical), *SESSION_MINUTES)),
            }
    if "duration" in judgments and (judgments["duration"] > 0).sum() >= FEWEST_TO_LEARN_FROM:
        seconds = judgments["duration"].clip(upper=60 * log.settings.session_gap).mean()
        return {"seconds": max(float(seconds), 1.0)}
    return {}


class RehearsalRaters:
    """Each picks the first response when its lead in style and merit, plus normal noise, is above zero.

    In a log of ratings, that sum is itself the rating.
    """

    def __init__(self, blank: Log, team: Team) -> None:
        self.blank, self.team = blank, team
        state = blank.tested[blank.session_state]
        self.gap = standard_gap(blank, blank.settings.style).fillna(0).to_numpy()
        fresh, late = state.quantile([0.1, 0.9])
        self.state = ((state - state.mean()) / (late - fresh)).fillna(0).to_numpy()
        self.rates = blank.kind == "ratings"
        self.taste, self.merit, self.points_a_unit = self._for_ratings() if self.rates else self._for_pairs()
        self.from_models = self._merit_from_models()

    def _for_pairs(self) -> tuple[float, float, float]:
        """The weights of style and merit that give the team's taste and agreement on these very pairs."""
        gap, team = self.gap, self.team
        gaps = np.quantile(gap, (np.arange(400) + 0.5) / 400)[:, None]
        merits = special.ndtri((np.arange(25) + 0.5) / 25)
        noise = np.sqrt(1 + OWN_HABITS**2 * (1 + gaps**2))

        def misfit(weights: np.ndarray) -> list[float]:
            lean = special.ndtr((weights[0] * gaps + weights[1] * merits) / noise) - 0.5
            taste = np.mean(gaps * lean) / max(np.mean(gaps**2), 1e-9)
            return [taste - team.taste, 0.5 + 2 * np.mean(lean**2) - team.agreement]

        taste, merit = optimize.least_squares(misfit, [0.0, 1.0], bounds=([-3, 0.05], [3, 5])).x
        spread = np.sqrt(1 + merit**2 + OWN_HABITS**2 * (1 + gap**2))
        density = np.average(stats.norm.pdf(taste * gap, scale=spread), weights=gap**2 + 1e-12)
        return taste, merit, 100 * max(1 - team.ties, 0.1) * density

    def _for_ratings(self) -> tuple[float, float, float]:
        variance = self.blank.tested["first"].var()
        shared = np.clip(self.team.correlation, 0.01, 0.95)
        noise = np.sqrt(variance * (1 - shared))
        merit = np.sqrt(max(shared * variance - self.team.taste**2 * self.gap.var(), 1e-4))
        return self.team.taste / noise, merit / noise, 100 * noise

    def _merit_from_models(self) -> np.ndarray:
        """What the log's model names predict of each pair, in SDs of merit. The audit will use them too."""
        judgments = self.blank.tested
        sides = judgments.columns.intersection(["model_first", "model_second"])
        if sides.empty:
            return np.zeros(len(judgments))
        model, names = pd.factorize(pd.concat([judgments[side] for side in sides]), use_na_sentinel=False)
        sign = np.repeat([1.0 if side == "model_first" else -1.0 for side in sides], len(judgments))
        rows = np.tile(np.arange(len(judgments)), len(sides))
        terms = sparse.csr_array((sign, (rows, model)))
        rest = judgments["first"].to_numpy() - self.team.taste * self.gap
        rest = rest - rest.mean()
        lean = terms @ lsqr(terms, rest, damp=1.0)[0]
        beyond_chance = max(lean.var() - len(names) * rest.var() / len(rest), 0)
        share = min(beyond_chance / max(self.team.correlation * rest.var(), 1e-9), MOST_MERIT_FROM_MODELS)
        return np.sqrt(share) * lean / max(lean.std(), 1e-9)

    def judge(self, shift: float, rng: np.random.Generator) -> Log:
        judgments, count = self.blank.tested, len(self.gap)
        rater, item, side = (judgments[name].to_numpy() for name in ("rater", "item", "side"))
        own_taste, own_side, own_shift = rng.normal(size=(3, rater.max() + 1))
        own_shift -= own_shift.mean()
        moved = shift / self.points_a_unit * (1 + OWN_SHIFT * own_shift[rater]) * self.state
        lean = self.gap * (self.taste + OWN_HABITS * own_taste[rater] + moved)
        lean += OWN_HABITS * own_side[rater] * side
        own_merit = rng.normal(size=item.max() + 1)[item]
        merit = self.from_models + np.sqrt(1 - self.from_models.var()) * own_merit
        if "gold" in judgments and not self.rates:
            for_first = judgments["gold"].map({"a": 1.0, "b": -1.0, "tie": 0.0}).to_numpy(dtype=float) * side
            merit = np.where(np.isnan(for_first), merit, for_first * np.abs(merit))
        lean += self.merit * merit + rng.normal(size=count)
        if self.rates:
            answers = {"first": judgments["first"].mean() + lean * self.points_a_unit / 100}
        else:
            first = np.where(rng.random(count) < self.team.ties, 0.5, lean > 0)
            for_a = np.where(side > 0, first, 1 - first)
            choice = pd.array(["b", "tie", "a"], dtype="str").take((2 * for_a).astype(int))
            answers = {"first": first, "choice": choice}
        return replace(self.blank.with_answers(judgments.assign(**answers)), whole=None)


class CannotBeSettled(Exception):
    """Most rehearsals gave no estimate that could carry a verdict. The message says why."""


def rehearse(blank: Log, team: Team, shift: float, times: int, rng: np.random.Generator) -> Precision:
    """The precision of P2 when simulated raters answer this log's judgments, about `times` over."""
    raters, style = RehearsalRaters(blank, team), blank.settings.style
    rounds = max(times // 2, 1)
    effects: list[Effect] = []
    gains, scores, why_not = [], [], ""
    for seed in rng.integers(2**32, size=rounds):
        # The same luck, with the shift one way and the other: the estimates then differ by the shift alone.
        both = []
        for sign in (1, -1):
            log = raters.judge(sign * shift, np.random.default_rng(seed))
            found = separate_from_hour(log, estimate_shift(log, [style]))
            if reason := found.missing.get(style) or found.effects[style].obstacle:
                why_not = str(reason)
                continue
            both.append(found.effects[style])
            if found.design and found.design.checked:
                scores.append(sign * _z_of_weakest_test(both[-1]))
        effects += both
        if len(both) == 2:
            gains.append((both[0].estimate - both[1].estimate) / (2 * shift))
    if len(effects) < rounds:
        raise CannotBeSettled(why_not)
    se = float(np.sqrt(np.mean([effect.uncertainty.se**2 for effect in effects])))
    # Of the direction that is harder to show.
    allowance = float(np.abs([effect.allowance for effect in effects]).mean(axis=0).max())
    if scores:
        # One test stands for the two that thin overlap must pass. It is given the standard error that yields
        # their mean z. Half of the rehearsals, those in the harder direction, gave up the allowance.
        from_scores = (shift - allowance / 2) / max(float(np.mean(scores)), LEAST_Z)
        return Precision(se=max(from_scores, se), allowance=allowance)
    return Precision(
        se=se,
        df=float(stats.hmean([effect.uncertainty.df for effect in effects])),
        allowance=allowance,
        gain=float(np.mean(gains)) if 2 * len(gains) * len(blank.tested) >= JUDGMENTS_FOR_GAIN else 1.0,
    )


def _z_of_weakest_test(effect: Effect) -> float:
    """Signed as the estimate is, and beyond ±1.96 only if the whole log and the second looks both show a shift."""
    p = max(effect.p, effect.confirmation.p) if effect.confirmation else effect.p
    return float(np.sign(effect.estimate) * stats.norm.isf(max(p, 1e-300) / 2))


def work_times(schedule: pd.DataFrame, seconds: float, rng: np.random.Generator) -> pd.DataFrame:
    """A simulated `time` and `duration` for each judgment, with a session a day."""
    pace = rng.normal(0, PACE_SPREAD, schedule["rater"].max() + 1)[schedule["rater"]]
    spread = np.exp(pace + rng.normal(0, DURATION_SPREAD, len(schedule)))
    duration = pd.Series(seconds * spread / spread.mean(), schedule.index)
    elapsed = duration.groupby([schedule["rater"], schedule["session"]]).cumsum()
    since = (schedule["session"] * 24 + schedule["start_hour"]) * 3600 + elapsed
    time = pd.Timestamp("2026-03-02", tz="UTC") + pd.to_timedelta(since, unit="s").dt.round("ms")
    return pd.DataFrame({"time": time, "duration": duration})


def blank_log(
    schedule: pd.DataFrame, measures: pd.DataFrame, team: Team, settings: Settings, rng: np.random.Generator
) -> Log:
    """A study as a log that is still to be answered. `measures` has a row for each pair of the schedule."""
    if settings.style not in STYLES:  # Its scores are known by now, so it needs no definition.
        own = {f"custom_{side}": measures[f"{settings.style}_{side}"] for side in ("first", "second")}
        measures, settings = measures.assign(**own), replace(settings, style="custom")
    pair, swapped = schedule["pair"].to_numpy(), schedule["swapped"].to_numpy()
    numbers = np.arange(len(measures), dtype="uint64")
    sided = measures.assign(key_first=2 * numbers, key_second=2 * numbers + 1, empty_first=0, empty_second=0)
    plain_names = {"key": "key", "custom": "style"}
    if "emotional_first" not in sided:
        plain_names["authenticity"] = "authenticity"
    columns = {}
    for name in (column.removesuffix("_first") for column in sided if column.endswith("_first")):
        first, second = (sided[f"{name}_{side}"].to_numpy()[pair] for side in ("first", "second"))
        plain = plain_names.get(name, f"text_{name}")
        columns[f"{plain}_a"] = np.where(swapped, second, first)
        columns[f"{plain}_b"] = np.where(swapped, first, second)
    judgments = work_times(schedule, team.seconds, rng).assign(
        rater=schedule["rater"],
        session=schedule["session"].astype(str),
        choice="a",
        dimension="overall",
        **columns,
    )
    return build_log(Reading(judgments, sides_recorded=True), pd.DataFrame(), replace(settings, styles={}))
