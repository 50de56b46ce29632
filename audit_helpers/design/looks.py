"""Find the looks at an item that depend on other answers: tie-breakers, routed looks, rework and reviews.

Comparing an item's raters takes their looks to be independent. A third rater who is called only where two
disagree is not: those two were picked for their noise, and the third then seems to have changed.
The same goes for flagged items that open the next day's queue: their next answers fall back toward the usual,
and do so early in the session.

The functions that the rules name give a mark for each tested judgment that is to be left out, or a yes or no.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from audit_helpers.log.gaps import missing_for_style, standard_gap
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.states import ALONG_SESSION, STATE_MEASURES
from audit_helpers.model.absorbing import group_means, net_of

# An item with more raters than this is a gold or calibration pair, and no part of the queue.
MOST_LOOKS_IN_A_QUEUE = 12
FEWEST_LOOKS, FEWEST_TO_SHOW_ROUTING = 20, 50
# In standard errors. Many turns, traits and states are tried, and real routing shows far beyond the first.
BEYOND_CHANCE, SUGGESTIVE = 3.5, 2.0
# Less is asked of follow-ups, since holding them fixed costs almost nothing.
FOLLOW_UPS_APART = 2.5
# Independent raters of preferences seldom pass 0.6.
HIGHEST_INDEPENDENT_KAPPA = 0.65
_STEP_COLUMN = re.compile(r"own:.*(role|stage|step|phase|pass|round|queue|type|layer)", re.IGNORECASE)
_REVIEW_STEP = re.compile(r"review|adjudicat|arbitrat|\bq[ac]\b", re.IGNORECASE)

# For each item: the mean over its looks so far, and the value in its next look.
_Step = tuple[np.ndarray, np.ndarray]


def common_items(judgments: pd.DataFrame) -> np.ndarray:
    """Whether each judgment is of an item that most of the team meets, outside the ordinary queue."""
    item = judgments["item"].to_numpy()
    common = np.bincount(item)[item] > MOST_LOOKS_IN_A_QUEUE
    return common & (common.mean() < 0.5)


@once_per_log
def _turns(log: Log) -> np.ndarray:
    """For each tested judgment, 0 if it is an item's first look, 1 if its second, and so on. By time, if there is any.

    It is -1 outside the ordinary queue: for a repeat, or a common item.
    """
    judgments = log.tested
    looks = judgments.filter(["item", "time"]).reset_index(drop=True)
    looks = looks[~judgments["repeat"].to_numpy() & ~common_items(judgments)]
    if "time" in looks:
        looks = looks.sort_values("time", kind="stable", na_position="first")
    return looks.groupby("item").cumcount().reindex(range(len(judgments)), fill_value=-1).to_numpy()


def _queue(log: Log) -> tuple[np.ndarray, ...]:
    """The item, answer and turn of each look in the ordinary queue."""
    turn = _turns(log)
    return tuple(np.asarray(column)[turn >= 0] for column in (log.tested["item"], log.tested["first"], turn))


def rework(log: Log) -> np.ndarray:
    repeat = log.tested["repeat"].to_numpy()
    return repeat & (repeat.sum() >= FEWEST_LOOKS)


def extra_looks(log: Log) -> np.ndarray | bool:
    regular = _regular_turns(log)
    return regular is not None and _turns(log) >= regular


def unknown_tie_breaker(log: Log) -> bool:
    if "minutes" in log.tested:
        return False
    item, answer, _ = _queue(log)
    size = np.bincount(item)
    disputed = np.bincount(item, answer**2) * size - np.bincount(item, answer) ** 2 > 1e-9
    for looks in range(2, size.max(initial=0)):
        continued, stopped = size > looks, size == looks
        if min(continued.sum(), stopped.sum()) >= FEWEST_LOOKS:
            return bool(disputed[continued].mean() > 0.9 and disputed[stopped].mean() < 0.4)
    return False


def reviews_to_leave_out(log: Log) -> np.ndarray | bool:
    """A random order needs no second look, so those that may have seen the first label can go."""
    if not (log.settings.random_order and "minutes" in log.tested):
        return False
    return (_agree_too_often(log) or _has_review_step(log)) and _turns(log) > 0


def copied_looks(log: Log) -> bool:
    return _agree_too_often(log) and not np.any(reviews_to_leave_out(log))


def review_step(log: Log) -> bool:
    return _has_review_step(log) and not np.any(reviews_to_leave_out(log))


@once_per_log
def follow_ups(log: Log) -> np.ndarray:
    """For each tested judgment, whether it was an item's last look, and came on a later day than all the others."""
    if "day" not in log.tested:
        return np.zeros(len(log.tested), dtype=bool)
    day = log.tested["day"].fillna(-1).to_numpy().astype(float)
    item = log.tested["item"].to_numpy()
    on_last_day = day == pd.Series(day).groupby(item).transform("max").to_numpy()
    return on_last_day & (np.bincount(item, on_last_day) == 1)[item] & (np.bincount(item) > 1)[item]


@once_per_log
def follow_ups_have_their_own_time(log: Log, state: str) -> bool:
    """As when redone work is served first. Such looks may differ for reasons that the log does not show, such as a
    rejected answer that they replace. Being one is then held fixed, so that much of any routing does no harm."""
    # Position stands for minutes too: a queue sets the order, and not the pace.
    follow_up, own = follow_ups(log), _own_state(log.tested, "position" if state in ALONG_SESSION else state)
    apart, rater = own - group_means(own, log.tested["item"].to_numpy()), log.tested["rater"].to_numpy()
    by_rater = np.bincount(rater[follow_up], apart[follow_up])
    return bool(abs(by_rater.sum()) > FOLLOW_UPS_APART * np.linalg.norm(by_rater))


@once_per_log
def _traits(log: Log) -> tuple[np.ndarray, ...]:
    """What a rule might pick answers by: how firm each is, and how far it follows the side and each style.

    Each is net of its rater's mean, since checking some raters more than others does no harm.
    """
    judgments = log.tested
    lean = judgments["first"].to_numpy() - 0.5
    styles = dict.fromkeys(("authenticity", "length", log.settings.style))
    terms = [judgments["side"].to_numpy()]
    terms += [standard_gap(log, style).to_numpy() for style in styles if not missing_for_style(log, style)]
    # Picking pairs by their gap or their place in the session does no harm either.
    position = judgments["position"].fillna(0).to_numpy() if "position" in judgments else np.zeros(len(lean))
    expected = np.array([*terms, *map(np.tanh, terms), *(term * position for term in terms)], dtype=float)
    rest = net_of(expected.T, lean)
    traits = [np.abs(lean), *(rest * np.sign(term) for term in terms)]
    if "grade" in judgments:
        traits.append(judgments["grade"].abs().fillna(0).to_numpy())
    rater = judgments["rater"].to_numpy()
    return tuple(each - group_means(each, rater) for each in traits)


def put_off(log: Log) -> np.ndarray:
    """Skipped items that came back; and those answered out of turn, if their answers are unlike the others."""
    judgments = log.tested
    marked = np.zeros(len(judgments), dtype=bool)
    if "skipped_before" in judgments:
        marked |= judgments["skipped_before"].eq(True).to_numpy(dtype=bool, na_value=False)
    if "came_back" in judgments:
        late = judgments["came_back"].eq(True).to_numpy()
        if late.sum() >= FEWEST_LOOKS and any(
            abs(_z(trait[late], trait[~late])) > BEYOND_CHANCE for trait in _traits(log)
        ):
            marked |= late
    return marked


@once_per_log
def _regular_turns(log: Log) -> int | None:
    """How many of an item's looks are given and served without regard to its answers. None stands for all."""
    if "minutes" not in log.tested:
        return None
    given = _looks_always_given(log)
    return _first_routed_turn(log, given or MOST_LOOKS_IN_A_QUEUE) or given


def _looks_always_given(log: Log) -> int | None:
    """How many looks an item gets whatever is answered, or None if no look depends on the answers.

    Both must hold: the answers that were followed by another look are unlike other items', and that look
    falls back toward the others. The first alone would also be true if harder items simply got more raters.
    """
    size = np.bincount(log.tested["item"].to_numpy(), _turns(log) >= 0).astype(int)
    for looks in range(1, size.max(initial=0)):
        continued, stopped = size > looks, size == looks
        if min(continued.sum(), stopped.sum()) < FEWEST_LOOKS:
            continue
        for so_far, next_look in _trait_steps(log, looks):
            unlike = _z(so_far[continued], so_far[stopped])
            falls_back = _z((so_far - next_look)[continued]) * np.sign(unlike)
            if abs(unlike) > BEYOND_CHANCE and falls_back > SUGGESTIVE:
                return looks
    return None


def _step(log: Log, values: np.ndarray, looks: int) -> _Step:
    """From a value for each tested judgment, after the items' first `looks` looks."""
    item, turn = log.tested["item"].to_numpy(), _turns(log)
    so_far = np.bincount(item, values * ((turn >= 0) & (turn < looks))) / looks
    return so_far, np.bincount(item, values * (turn == looks))


def _trait_steps(log: Log, looks: int) -> Iterator[_Step]:
    if looks > 1:
        # Disagreement: the mean squared difference among the answers so far, and between them and the next.
        answer = log.tested["first"].to_numpy()
        mean, following = _step(log, answer, looks)
        variance = _step(log, answer**2, looks)[0] - mean**2
        yield 2 * variance * looks / (looks - 1), variance + (following - mean) ** 2
    for trait in _traits(log):
        yield _step(log, trait, looks)


def _z(values: np.ndarray, others: np.ndarray | None = None) -> float:
    """The z of a difference in means, or of one mean against zero."""
    difference, variance = values.mean(), values.var() / len(values)
    if others is not None:
        # A few answers may all be alike by chance, as when none is a tie, and then say nothing of their spread.
        pooled = np.concatenate([values, others]).var() * (1 / len(values) + 1 / len(others))
        difference, variance = difference - others.mean(), max(variance + others.var() / len(others), pooled)
    return float(difference / np.sqrt(variance + 1e-12))


@once_per_log
def _agree_too_often(log: Log) -> bool:
    """By Scott's pi between each item's first and second look."""
    item, answer, turn = _queue(log)
    if (turn == 1).sum() < FEWEST_LOOKS or _regular_turns(log) == 1:
        return False
    first = np.zeros(item.max() + 1)
    first[item[turn == 0]] = answer[turn == 0]
    first, second = first[item[turn == 1]], answer[turn == 1]
    shares = np.unique([first, second], return_counts=True)[1] / (2 * len(first))
    by_chance = float(shares @ shares)
    return bool((first == second).mean() - by_chance > HIGHEST_INDEPENDENT_KAPPA * max(1 - by_chance, 1e-9))


@once_per_log
def _has_review_step(log: Log) -> bool:
    """Whether one of the user's own columns, such as `stage`, calls some judgments of an item reviews."""
    if _regular_turns(log) is not None or not (_turns(log) > 0).any():
        return False
    judgments = log.tested
    for name in filter(_STEP_COLUMN.match, log.given.columns):
        codes, values = pd.factorize(log.given[name].reindex(judgments.index))
        if len(values) <= MOST_LOOKS_IN_A_QUEUE:
            marked = [number for number, value in enumerate(values) if _REVIEW_STEP.search(str(value))]
            review, item = np.isin(codes, marked), judgments["item"].to_numpy()
            # A kind of task, such as "code review", marks whole items. A step marks some of their looks.
            if ((np.bincount(item, review) > 0) & (np.bincount(item, ~review) > 0)).sum() >= FEWEST_LOOKS:
                return True
    return False


def _first_routed_turn(log: Log, turns: int) -> int | None:
    """The first of these turns whose place in the session, hour or conditions depend on the earlier answers."""
    judgments = log.tested
    states = judgments.columns.intersection(["position", "hour", *STATE_MEASURES])
    own = {state: _own_state(judgments, state) for state in states}
    for turn in range(1, turns):
        rows = _turns(log) == turn
        if rows.sum() < FEWEST_TO_SHOW_ROUTING:
            break
        items, session = (judgments[name].to_numpy()[rows] for name in ("item", "session"))
        traits = [(so_far[items], next_look[items]) for so_far, next_look in _trait_steps(log, turn)]
        for state in states:
            held = follow_ups(log)[rows] * float(follow_ups_have_their_own_time(log, state))
            earlier, later = (_off_line(each[items], held) for each in _step(log, own[state], turn))
            if _is_routed(earlier, later, traits, session):
                return turn
    return None


def _own_state(judgments: pd.DataFrame, state: str) -> np.ndarray:
    """Net of its day's and its rater's mean, since answers may also differ by date and by rater. 0 if missing."""
    values = judgments[state].to_numpy(dtype=float, copy=True)
    known = np.isfinite(values)
    for name in judgments.filter(["day", "rater"]):
        group = pd.factorize(judgments[name], use_na_sentinel=False)[0][known]
        values[known] -= group_means(values[known], group)
    return np.nan_to_num(values)


def _is_routed(earlier: np.ndarray, later: np.ndarray, traits: list[_Step], session: np.ndarray) -> bool:
    """Whether the next look's state follows some trait of the earlier answers, and that look falls back.

    The first alone is also true of a queue sorted on something real, such as ease. But what is real about an
    item shows in all of its looks, and drops out of (trait so far - next trait). A true shift stays in it, as
    a multiple of (state so far - next state). Only routing ties it to the sum of the two states as well.
    """
    placed = _off_line(later, earlier)
    for so_far, next_look in traits:
        unlike = _slope_z(so_far, placed)
        if abs(unlike) <= BEYOND_CHANCE:
            continue
        sign = np.sign(unlike)
        unlike = sign * _slope_z(so_far, placed, session)
        falls_back = sign * _slope_z(so_far - next_look, _off_line(earlier + later, earlier - later), session)
        # A sorted queue places earlier looks by the later answers just as well. Routing cannot, so less proof
        # is needed where the link runs one way.
        backward = sign * _slope_z(next_look, _off_line(earlier, later), session)
        one_way = (unlike - backward) / np.sqrt(2) > BEYOND_CHANCE
        if unlike > BEYOND_CHANCE and falls_back > (SUGGESTIVE if one_way else BEYOND_CHANCE):
            return True
    return False


def _off_line(values: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The residuals from a straight line in `other`."""
    other = other - other.mean()
    return values - values.mean() - other @ values / (other @ other + 1e-12) * other


def _slope_z(outcome: np.ndarray, centred: np.ndarray, session: np.ndarray | None = None) -> float:
    """The z of a slope. With `session`, the error allows for batches of items that travel together."""
    mean, squares = outcome.mean(), centred @ centred
    if squares < 1e-9:
        return 0.0
    product = centred @ outcome
    variance = (outcome @ outcome / len(outcome) - mean**2) * squares - product**2 / len(outcome)
    if session is not None:
        scores = centred * (outcome - mean - centred * product / squares)
        by_session = np.bincount(session, scores)
        variance = max(variance, scores @ scores, by_session @ by_session)
    return float(product / np.sqrt(max(variance, 1e-12)))
