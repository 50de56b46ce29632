"""Make the panel that answers a question: choose its rows, and fetch every array that the model may need."""

import weakref
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from audit_helpers.design import machines
from audit_helpers.design.dates import date_can_be_held, hold_the_date
from audit_helpers.design.design import FEWEST_JUDGMENTS, FEWEST_RATERS, choose_design, fresh_and_late
from audit_helpers.design.looks import common_items, follow_ups, follow_ups_have_their_own_time
from audit_helpers.design.question import MAIN_STYLES, Question, Untestable
from audit_helpers.design.rules import independent_looks
from audit_helpers.errors import Reason
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import Kind, Measure, measure_named
from audit_helpers.log.states import ALONG_SESSION
from audit_helpers.log.tables import ENDS, SHARE_FOR_A
from audit_helpers.model.effect import ShapeName
from audit_helpers.model.panel import BETWEEN_ITEM, PRELABEL, WITHIN_ITEM, Cache, Design, Panel, Part, Scale
from audit_helpers.model.uncertainty import Clusters
from audit_helpers.reading.result import OWN

# Practice can be told from session time only if this share of judgments comes after a rater's first session.
LATER_SESSIONS = 0.2
# It takes more where those come from under this share of the raters, who would set the rate of practice for all.
RETURNING_RATERS, LATER_SESSIONS_OF_A_FEW = 0.2, 1 / 3
# From the middle, in units of the distance from fresh to late.
FARTHEST_STATE = 2.5
# Second looks, as a share of the reviewed judgments. With two raters on every item it is a half.
LEAST_OVERLAP_OF_REVIEWS = 0.4
# Items that share responses are one task in the errors, unless they hold more than this share of the judgments.
LARGEST_TASK = 1 / 30
FEWEST_EVENTS = 10
ROWS_KEPT = 2
MOST_MODELS, MOST_KINDS = 300, 30
# A column describes the item if this share of second looks has the first look's value.
SAME_FOR_AN_ITEM = 0.95
# Minutes, or judgments where there is no clock. In short sessions it is the first fifth.
WARM_UP = 10
# A part of the session holds at least this share of the judgments, and leaves as much outside.
SMALLEST_PART = 0.03

TOO_FEW = Reason(
    "too_few", "Too few judgments tell fresh from late within a rater.", "Collect more from each rater."
)
_SESSIONS = Reason(
    "within_sessions",
    "Raters' longer sessions differ from their shorter ones throughout, so only the change within a session counts.",
)
_TEAM_DAYS = Reason(
    "within_team_days",
    "A team's days differ by more than its raters' own states explain, as after a new guideline, so only raters of "
    "one team and day are compared.",
)


class Rows:
    """Some tested judgments, in the order of their items so that sums by item are fast.

    Models along different states mostly use the same rows, and so share their absorber and clusters.
    """

    def __init__(self, judgments: pd.DataFrame, keep: np.ndarray) -> None:
        item = judgments["item"].to_numpy()
        self.places = at = np.flatnonzero(keep)[np.argsort(item[keep], kind="stable")]
        self.index = judgments.index[at]
        self.item = np.cumsum(np.diff(item[at], prepend=item[at[:1]]) > 0)
        self.rater = pd.factorize(judgments["rater"].to_numpy()[at])[0]
        self.shared = Cache()

    def take(self, values: np.ndarray | pd.Series) -> np.ndarray:
        """From a value for each tested judgment."""
        return np.asarray(values)[self.places]

    def codes(self, *columns: pd.Series) -> np.ndarray:
        """A number for the rows that are alike in these columns."""

        def build() -> np.ndarray:
            alike = pd.Series(0, self.index).groupby(list(columns), sort=False, dropna=False, observed=True)
            return alike.ngroup().to_numpy(np.int32)

        return self.shared(("codes", *(column.name for column in columns)), build)


def build_panel(log: Log, question: Question) -> tuple[Panel, Rows]:
    """Raises `Untestable` if too few judgments remain, or their rate hardly varies."""
    judgments, state = log.tested, question.state
    design = _design_for(log, question)
    within_item = design.name == WITHIN_ITEM
    measures = [measure_named(log, name) for name in question.terms]
    of_tastes = measures[0].is_slope
    of_styles = of_tastes and question.terms != ("level",)
    holds_prelabel = "side" in question.holding and machines.has_prelabels(log)
    if of_tastes:
        observed = judgments["first"].to_numpy() - 0.5
        terms = {measure.name: measure.values(log).to_numpy() for measure in measures}
        if holds_prelabel and of_styles:
            terms[PRELABEL] = machines.prelabel_term(log)
    else:
        observed = _rate(log, measures[0], within_item)
        terms = {question.measure: np.ones(len(judgments))}
    values, held = judgments[state].to_numpy(dtype=float), _held_states(log, question)
    span = fresh_and_late(values[~np.isnan(values)])
    scaled = (values - span[0]) / (span[1] - span[0])
    rows = _usable_rows(log, within_item, scaled, [observed, *terms.values(), *held.values()])
    outcome = observed = rows.take(observed)
    _require_enough(log.item_word, rows, measures[0], observed)
    if question.measure == "agreement" and within_item:
        # Two raters' agreement with each other cancels from their difference, and dilutes it.
        raters = np.bincount(rows.item)[rows.item]
        outcome = observed * (raters - 1) / np.maximum(raters - 2, 1)
    # Pairs that cannot carry a verdict keep the plain comparison.
    anchored = not within_item and (design.obstacle is None or log.kind == "ratings")
    shared_tastes = _shared_tastes(log, question) if of_styles else ()
    parts = session_parts(log, state) if state in ("minutes", "position") else {}

    panel = Panel(
        design=design,
        item=rows.item,
        rater=rows.rater,
        first_look=rows.take(~judgments["repeat"]),
        common=rows.take(common_items(judgments)),
        clusters=_clusters(log, rows, state, within_item),
        state_name=state,
        span=span,
        state=rows.take(scaled),
        scales={each.name: Scale(each.unit, each.scale, each.neutral, each.log_offset) for each in measures},
        terms={name: rows.take(term) for name, term in terms.items()},
        of_tastes=of_tastes,
        observed=observed,
        outcome=outcome,
        own_tastes="raters" in question.holding,
        shared_tastes={name: rows.take(gap) for name, gap in shared_tastes},
        held={name: rows.take(column) for name, column in held.items()},
        net_of_guessing=of_tastes and "guessing" in question.holding,
        features=_anchor_features(log, of_tastes)[rows.places] if anchored else None,
        strata=list(_strata(log, rows, state)),
        groups={by: rows.codes(log.groups(by).rename(("group", by))) for by in log.group_columns},
        through=rows.take(_share_of_own_session(log)) if state in ALONG_SESSION else None,
        parts={name: part._replace(values=rows.take(part.values)) for name, part in parts.items()},
        of_close_calls=not of_tastes and measures[0].kind in (Kind.SCALE, Kind.ACCURACY),
        shared=rows.shared,
    )
    if date_can_be_held(log, state):
        panel = hold_the_date(log, panel, rows.take(judgments["day"]))
    if within_item and follow_ups_have_their_own_time(log, state):
        panel = replace(panel, held={**panel.held, "follow-up": rows.take(follow_ups(log)).astype(float)})
    if holds_prelabel and PRELABEL not in terms:
        panel = machines.net_of_acceptance(log, panel, measures[0], rows.places)
    if not within_item and (judged := machines.judges_outcome(log, measures[0])) is not None:
        panel = replace(panel, judged=rows.take(judged))
    return panel, rows


def _design_for(log: Log, question: Question) -> Design:
    design = choose_design(log, question.state).noting(*question.caveats)
    if question.measure == "overturned" and design.name == WITHIN_ITEM:
        # Reviewers mostly check a sample of the answers, so overlap among those is thin.
        reviewed = log.tested.loc[log.tested["review"].notna(), "item"]
        if reviewed.duplicated().mean() < LEAST_OVERLAP_OF_REVIEWS:
            return replace(design, name=BETWEEN_ITEM, checked=True)
    if question.measure != "agreement" or not design.checked:
        return design
    # Two raters of an item share one agreement, so a second look cannot check it.
    if design.trusts_order:
        return replace(design, checked=False).noting(design.rests_on_order)
    return replace(design, checked=False, name=WITHIN_ITEM)


def _rate(log: Log, measure: Measure, within_item: bool) -> np.ndarray:
    values = measure.values(log).to_numpy(dtype=float)
    if measure.name == "agreement":
        item, counted = log.tested["item"].to_numpy(), np.isfinite(values) & independent_looks(log).to_numpy()
        return np.where(np.bincount(item, counted)[item] >= (3 if within_item else 2), values, np.nan)
    if (count := np.isfinite(values).sum()) < FEWEST_JUDGMENTS:
        cause = f"Too few judgments ({count}) give a value for {measure.label}."
        raise Untestable(Reason("few_values", cause))
    return values if measure.log_offset is None else np.log(values + measure.log_offset)


def _usable_rows(log: Log, within_item: bool, state: np.ndarray, columns: list[np.ndarray]) -> Rows:
    judgments = log.tested
    keep = np.all([np.isfinite(column) for column in columns], axis=0) & independent_looks(log).to_numpy()
    # One endless session would otherwise set the slope for all.
    keep &= np.abs(state - 0.5) <= FARTHEST_STATE
    if within_item:
        item, first_look = judgments["item"].to_numpy(), ~judgments["repeat"].to_numpy()
        keep &= np.bincount(item, first_look & keep)[item] >= 2
    name = weakref.ref(log), within_item, np.packbits(keep).tobytes()
    return _known_rows(log.whole or log)(name, lambda: Rows(judgments, keep))


@once_per_log
def _known_rows(log: Log) -> Cache:
    """For a log and all of its parts together, so that memory does not grow with the questions asked."""
    return Cache(ROWS_KEPT)


def varies_enough(rate: np.ndarray) -> bool:
    return bool(min((rate > rate.min()).sum(), (rate < rate.max()).sum()) >= FEWEST_EVENTS)


def _require_enough(item: str, rows: Rows, measure: Measure, observed: np.ndarray) -> None:
    if len(rows.item) < FEWEST_JUDGMENTS or rows.rater.max() + 1 < FEWEST_RATERS:
        cause, remedy = f"Too few {item}s have three raters.", f"Have each {item} judged by three."
        raise Untestable(Reason("few_panels", cause, remedy) if measure.name == "agreement" else TOO_FEW)
    if not (measure.is_slope or varies_enough(observed)):
        cause = f"There is hardly any variation in {measure.label}."
        if measure.name == "ties":
            cause = "The log has almost no ties."
        raise Untestable(Reason("hardly_varies", cause))


def _clusters(log: Log, rows: Rows, state: str, within_item: bool) -> Clusters:
    judgments = log.tested
    shared_by = judgments.columns.intersection(["day", f"{state}_group"])
    groups = {name: rows.take(judgments[name]) for name in shared_by}
    in_step = state in ALONG_SESSION and _works_in_step(log, state)

    def build() -> Clusters:
        task = rows.shared("tasks", lambda: pd.factorize(_tasks(log.whole or log).loc[rows.index])[0])
        linked = task.max() < rows.item.max()
        return Clusters(rows.item, rows.rater, groups, within_item, in_step, task if linked else None)

    return rows.shared(("clusters", in_step, *groups), build)


@once_per_log
def _tasks(log: Log) -> pd.Series:
    """For each judgment, a number common to the items that are linked by a response or by an answer."""
    judgments = log.judgments
    item = judgments["item"].to_numpy()
    links, nodes = [], item.max() + 1
    # A history keeps no responses, and may have no answers' ids.
    for names in (list(ENDS.values()), ["answer"]):
        if set(names) <= set(judgments):
            codes, distinct = pd.factorize(judgments[names].to_numpy().ravel(order="F"))
            links.append(np.stack([np.tile(item, len(names)), codes + nodes])[:, codes >= 0])
            nodes += len(distinct)
    ends = np.hstack([np.zeros((2, 1), dtype=int), *links])
    graph = sparse.coo_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), shape=(nodes, nodes))
    task = connected_components(graph, directed=False)[1][item]
    too_large = np.bincount(task)[task] > LARGEST_TASK * len(task)
    return pd.Series(np.where(too_large, -1 - item, task), judgments.index)


@once_per_log
def _works_in_step(log: Log, state: str) -> bool:
    """Whether the clock tells most of how far into a session raters are, as when all start together."""
    if "hour" not in log.tested:
        return False
    known = log.tested[["hour", state]].dropna()
    by_clock = known[state].groupby((2 * known["hour"]).astype(int)).transform("mean")
    return bool(by_clock.var() > known[state].var() / 2)


def _shared_tastes(log: Log, question: Question) -> Iterator[tuple[str, pd.Series]]:
    """The gaps of the styles that are held fixed with one taste for all raters."""
    for name in log.styles:
        style = measure_named(log, name)
        if name in question.holding and name not in (*MAIN_STYLES, *question.terms) and not style.lacks(log):
            yield name, style.values(log)


def held_controls(log: Log, question: Question) -> list[str]:
    """Which of the controls that are states can be held fixed for a question, and were asked for."""
    along_session, ordered = question.state in ALONG_SESSION, log.session_state is not None
    possible = {
        "practice": ordered and not (along_session and practice_is_inseparable(log)),
        "session": ordered and not along_session,
        "hour": "hour" in log.tested and question.state != "hour",
    }
    return [name for name, can_be_held in possible.items() if can_be_held and name in question.holding]


def _held_states(log: Log, question: Question) -> dict[Hashable, np.ndarray]:
    controls, held = held_controls(log, question), dict[Hashable, np.ndarray]()
    if "practice" in controls:
        held["practice"] = np.log1p(log.tested["career"].to_numpy(dtype=float))
    if "session" in controls:
        held |= _bent(log, str(log.session_state), (0, 0.1, 0.3, 0.6))
    if "hour" in controls:
        held |= _bent(log, "hour", (0, 0.2, 0.4, 0.6, 0.8))
    return held


@once_per_log
def _bent(log: Log, state: str, quantiles: tuple[float, ...]) -> dict[Hashable, np.ndarray]:
    """A line bent at these quantiles. What a straight one missed, such as a step at lunch, would be blamed
    on the state under test."""
    values = log.tested[state].to_numpy(dtype=float)
    knots = np.unique(np.nanquantile(values, quantiles))
    return {(state, knot): (values - knot).clip(min=0) for knot in knots}


@once_per_log
def practice_is_inseparable(log: Log) -> bool:
    later = log.tested["career"] > log.tested["position"]
    few_return = later.groupby(log.tested["rater"]).any().mean() < RETURNING_RATERS
    return bool(later.mean() < (LATER_SESSIONS_OF_A_FEW if few_return else LATER_SESSIONS))


def _strata(log: Log, rows: Rows, state: str) -> Iterator[tuple[np.ndarray, Reason]]:
    """The ways of dividing a rater's work between which a difference could pass for a change with the state."""
    judgments = log.tested
    if state not in ALONG_SESSION:
        if state != "career" and {"team", "day"} <= set(judgments):
            yield rows.codes(judgments["team"], judgments["day"]), _TEAM_DAYS
        return
    yield rows.codes(judgments["session"]), _SESSIONS
    for column in _kinds_of_item(log):
        cause = (
            f'Raters differ by "{column.removeprefix(OWN)}", and meet its values at different times, so only the '
            "change within each value counts."
        )
        yield rows.codes(judgments["rater"], log.given[column]), Reason("within_kinds", cause)


@once_per_log
def _kinds_of_item(log: Log) -> list[str]:
    """The user's columns that sort items into a few kinds, such as a category."""
    item, kinds = log.tested["item"], []
    second_looks = item.duplicated().to_numpy()
    for name in [name for name in log.given if name.startswith(OWN)]:
        codes, distinct = pd.factorize(log.given[name].loc[item.index])
        if 2 <= len(distinct) <= MOST_KINDS and second_looks.any():
            first = pd.Series(codes).groupby(item.to_numpy()).transform("first").to_numpy()
            if (codes == first)[second_looks].mean() >= SAME_FOR_AN_ITEM:
                kinds.append(name)
    return kinds


@once_per_log
def _anchor_features(log: Log, signed: bool) -> sparse.csr_array:
    """A row for each tested judgment: its models and its gold answer, if the log has them.

    If `signed`, they count for the first response and against the second, as in a Bradley-Terry model.
    """
    judgments = log.tested
    parts = [sparse.csr_array((len(judgments), 0))]
    sides = judgments.filter(["model_first", "model_second"] if log.kind == "pairs" else ["model_first"])
    if len(sides.columns):
        uses = pd.concat([sides[name] for name in sides]).value_counts()
        models = uses.sort_index().nlargest(MOST_MODELS).index
        # Any other model has the number -1, and so the last row, which is empty.
        indicators = sparse.eye_array(len(models) + 1, len(models), format="csr")
        first, *second = (indicators[models.get_indexer(sides[name])] for name in sides)
        parts.append(first + (-1 if signed else 1) * second[0] if second else first)
    if "gold" in judgments:
        if log.kind == "pairs":
            known = (2 * judgments["gold"].map(SHARE_FOR_A).astype(float) - 1) * judgments["side"]
        else:
            known = pd.to_numeric(judgments["gold"], errors="coerce")
            known -= known.mean()
        gold = known.fillna(0) if signed else known.notna()
        parts.append(sparse.csr_array(gold.to_numpy(float)[:, None]))
    return sparse.hstack(parts, format="csr")


@once_per_log
def session_parts(log: Log, state: str) -> dict[ShapeName, Part]:
    """The shapes that are tried along `minutes` or `position`, with a value for each tested judgment."""
    values, through = log.tested[state].to_numpy(dtype=float), _share_of_own_session(log)
    fifth, third, two_thirds, late = np.nanquantile(values, [0.2, 1 / 3, 2 / 3, 0.9])
    warm_up = max(round(min(WARM_UP, fifth)), 1)
    unit = "minute" if state == "minutes" else "judgment"
    opening = unit if warm_up == 1 else f"{warm_up} {unit}s"
    # Minutes are counted from 0, and judgments from 1.
    first = 0 if state == "minutes" else 1
    parts: dict[ShapeName, Part] = {
        "warm_up": Part(f"in a session's first {opening}", values < warm_up),
        "middle_minutes": Part(
            f"from {unit} {third + first:.0f} to {two_thirds + first:.0f} of a session",
            (values >= third) & (values <= two_thirds),
        ),
        "slump": Part("in the middle third of each session", np.abs(through - 0.5) < 1 / 6),
        "late_cliff": Part(f"after {unit} {late + first:.0f} of a session", values > late),
        # The very last answer may be why the rater stopped.
        "session_end": Part("in the last tenth of each session", (through > 0.9) & (through < 1)),
    }
    shares = {name: part.values.mean() for name, part in parts.items()}
    parts = {name: parts[name] for name in parts if SMALLEST_PART <= shares[name] <= 1 - SMALLEST_PART}
    if state == "minutes" and "since_pause" in log.tested:
        since = log.tested["since_pause"].to_numpy(dtype=float)
        fresh, tired = fresh_and_late(since[np.isfinite(since)])
        if (since < values).mean() >= SMALLEST_PART and tired > fresh:
            words = f"after {tired:.0f} minutes without a pause"
            parts["since_pause"] = Part(words, np.nan_to_num(since) / tired)
    return parts


@once_per_log
def _share_of_own_session(log: Log) -> np.ndarray:
    """From 0 for a session's first judgment to 1 for its last."""
    position = log.judgments["position"]
    last = position.groupby(log.judgments["session"]).transform("max").clip(lower=1)
    return (position / last).loc[log.tested.index].to_numpy(dtype=float)
