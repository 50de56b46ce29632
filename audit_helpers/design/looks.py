"""Find the looks at an item that depend on other answers: tie-breakers, routed looks, rework and reviews.

Comparing an item's raters takes their looks to be independent. A third rater who is called only where two
disagree is not: those two were picked for their noise, and the third then seems to have changed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.design.routing import disagreement, first_routed_turn
from audit_helpers.errors import Reason
from audit_helpers.log.gaps import missing_for_style, standard_gap
from audit_helpers.log.log import Log, once_per_log

# An item with more raters than this is a gold or calibration pair, and no part of the queue.
MOST_LOOKS_IN_A_QUEUE = 12
FEWEST_LOOKS = 20
# In standard errors. Several traits are tried, and a rule that hands out looks shows far beyond these.
UNLIKE_OTHER_ITEMS, UNLIKE_THE_NEXT_LOOK = 3.5, 2.0
# Independent raters of preferences seldom pass 0.6.
HIGHEST_INDEPENDENT_KAPPA = 0.65
_STEP_COLUMN = re.compile(r"own:.*(role|stage|step|phase|pass|round|queue|type|layer)", re.IGNORECASE)
_REVIEW_STEP = re.compile(r"review|adjudicat|arbitrat|\bq[ac]\b", re.IGNORECASE)

EXTRA_LOOKS = Reason(
    "extra_looks",
    "Whether or when an item got another look depended on its answers so far, so those looks were left out.",
    "Give further looks to items chosen at random too, and serve them in a random order.",
)
UNKNOWN_TIE_BREAKER = Reason(
    "unknown_tie_breaker",
    "Items got another look only where their raters disagreed, and without times the log does not show which "
    "look that was.",
    "Log the time of each judgment, or leave the tie-breaking judgments out.",
)
REWORK = Reason("rework", "Raters' second answers to an item that they had judged before were left out.")
PUT_OFF = Reason("put_off", "Judgments that a rater put off and came back to were left out.")
COPIED = Reason(
    "copied_looks",
    "An item's raters agree so often that they may have seen each other's labels, or had differing ones removed. "
    "Either would hide a shift.",
    "Hide earlier labels from a sample of second raters, and keep all of their answers.",
)
REVIEW_STEP = Reason(
    "review_step",
    "Some judgments are marked as reviews, and a reviewer who sees the first label would hide a shift.",
    COPIED.remedy,
)
REVIEWS_LEFT_OUT = Reason(
    "reviews_left_out",
    "Later raters of an item may have seen the first label, so only first looks were used.",
)


@dataclass(frozen=True, eq=False)
class Looks:
    independent: pd.Series
    """For each tested judgment, whether the estimator may use it."""
    left_out: tuple[Reason, ...] = ()
    obstacle: Reason | None = None
    """Set where dependent looks cannot be told from the others."""
    blind_spot: Reason | None = None
    """Set where the looks that remain may copy each other."""


def independent_looks(log: Log) -> pd.Series:
    """For each tested judgment, false if it is a tie-breaker, a routed look, rework or a call that was put off."""
    return examine_looks(log).independent


def common_items(judgments: pd.DataFrame) -> np.ndarray:
    """Whether each judgment is of an item that most of the team meets, outside the ordinary queue."""
    item = judgments["item"].to_numpy()
    common = np.bincount(item)[item] > MOST_LOOKS_IN_A_QUEUE
    return common & (common.mean() < 0.5)


@once_per_log
def examine_looks(log: Log) -> Looks:
    judgments = log.tested
    if log.whole is not None:  # A part may hold a tie-breaker without the looks that called for it.
        whole = examine_looks(log.whole)
        return replace(whole, independent=whole.independent.reindex(judgments.index, fill_value=True))
    keep, left_out = np.ones(len(judgments), dtype=bool), []
    if len(judgments) < 2 * FEWEST_LOOKS:
        return Looks(pd.Series(keep, judgments.index))
    repeat = judgments["repeat"].to_numpy()
    if repeat.sum() >= FEWEST_LOOKS:
        keep &= ~repeat
        left_out.append(REWORK)
    put_off = _put_off(log)
    if put_off.any():
        keep &= ~put_off
        left_out.append(PUT_OFF)

    in_queue = ~repeat & ~common_items(judgments)
    item, answer = judgments["item"].to_numpy()[in_queue], judgments["first"].to_numpy()[in_queue]
    turn = _turns(judgments[in_queue])
    timed = "minutes" in judgments
    obstacle = blind_spot = None
    if not timed and _only_disputes_got_more(item, answer):
        obstacle = UNKNOWN_TIE_BREAKER
    regular = _unrouted_looks(log, in_queue, turn, _regular_looks(log, in_queue, turn)) if timed else None
    if regular is not None:
        keep[in_queue] &= turn < regular
        left_out.append(EXTRA_LOOKS)
    if regular != 1 and _kappa(item, answer, turn) > HIGHEST_INDEPENDENT_KAPPA:
        blind_spot = COPIED
    elif regular is None and turn.any() and _has_review_step(log):
        blind_spot = REVIEW_STEP
    if blind_spot and timed and log.settings.random_order:
        # A random order needs no second look.
        keep[in_queue] &= turn == 0
        left_out, blind_spot = [*left_out, REVIEWS_LEFT_OUT], None
    return Looks(pd.Series(keep, judgments.index), tuple(left_out), obstacle, blind_spot)


@once_per_log
def follow_ups(log: Log) -> np.ndarray:
    """For each tested judgment, whether it was an item's last look, and came on a later day than all the others."""
    if "day" not in log.tested:
        return np.zeros(len(log.tested), dtype=bool)
    day, item = log.tested["day"].fillna(-1).to_numpy().astype(float), log.tested["item"].to_numpy()
    last_day = np.full(item.max() + 1, -np.inf)
    np.maximum.at(last_day, item, day)
    on_last_day = day == last_day[item]
    return on_last_day & (np.bincount(item, on_last_day) == 1)[item] & (np.bincount(item) > 1)[item]


def _turns(judgments: pd.DataFrame) -> np.ndarray:
    """0 for an item's first look, 1 for its second, and so on. By time, if there is any."""
    item = judgments["item"].to_numpy()
    time = judgments["time"].array.asi8 if "time" in judgments else np.zeros(len(item))
    order = np.lexsort((time, item))
    size = np.bincount(item)
    turn = np.empty(len(item), dtype=int)
    turn[order] = np.arange(len(item)) - (np.cumsum(size) - size)[item[order]]
    return turn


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
    blocks = np.empty((3, len(terms), len(lean)))
    blocks[0] = terms
    np.tanh(blocks[0], out=blocks[1])
    np.multiply(blocks[0], position, out=blocks[2])
    expected = blocks.reshape(-1, len(lean))
    rest = lean - np.linalg.lstsq(expected @ expected.T, expected @ lean)[0] @ expected
    traits = [np.abs(lean), *(rest * np.sign(term) for term in terms)]
    if "grade" in judgments:
        traits.append(judgments["grade"].abs().fillna(0).to_numpy())
    rater = judgments["rater"].to_numpy()
    count = np.bincount(rater).clip(1)
    return tuple(each - (np.bincount(rater, each) / count)[rater] for each in traits)


def _put_off(log: Log) -> np.ndarray:
    """Skipped items that came back; and those answered out of turn, if their answers are unlike the others."""
    judgments = log.tested
    put_off = np.zeros(len(judgments), dtype=bool)
    if "skipped_before" in judgments:
        put_off |= judgments["skipped_before"].eq(True).to_numpy(dtype=bool, na_value=False)
    if "came_back" in judgments:
        late = judgments["came_back"].eq(True).to_numpy()
        if late.sum() >= FEWEST_LOOKS and any(
            abs(_z(trait[late], trait[~late])) > UNLIKE_OTHER_ITEMS for trait in _traits(log)
        ):
            put_off |= late
    return put_off


def _regular_looks(log: Log, in_queue: np.ndarray, turn: np.ndarray) -> int | None:
    """How many looks an item gets whatever is answered, or None if no look depends on the answers.

    Both must hold: the answers that were followed by another look are unlike other items', and that look
    falls back toward the others. The first alone would also be true if harder items simply got more raters.
    """
    item = log.tested["item"].to_numpy()[in_queue]
    size = np.bincount(item)
    for looks in range(1, size.max(initial=0)):
        continued, stopped = size > looks, size == looks
        if min(continued.sum(), stopped.sum()) < FEWEST_LOOKS:
            continue
        for so_far, next_look in _before_and_after(log, in_queue, turn, looks):
            unlike = _z(so_far[continued], so_far[stopped])
            falls_back = _z((so_far - next_look)[continued]) * np.sign(unlike)
            if abs(unlike) > UNLIKE_OTHER_ITEMS and falls_back > UNLIKE_THE_NEXT_LOOK:
                return looks
    return None


def _unrouted_looks(log: Log, in_queue: np.ndarray, turn: np.ndarray, regular: int | None) -> int | None:
    """How many of an item's `regular` looks are served without regard to the answers. None stands for all."""
    rows = np.flatnonzero(in_queue)
    turns = min(regular or MOST_LOOKS_IN_A_QUEUE, turn.max(initial=0) + 1)
    if turns < 2:
        return regular
    rows_by_turn = [rows[turn == number] for number in range(turns)]
    return first_routed_turn(log.tested, rows_by_turn, _traits(log), follow_ups(log)) or regular


def _before_and_after(
    log: Log, in_queue: np.ndarray, turn: np.ndarray, looks: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each trait and item: its mean over the item's first `looks` looks, and its value in the next."""
    item, answer = (log.tested[name].to_numpy()[in_queue] for name in ("item", "first"))

    def by_item(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.bincount(item, values * (turn < looks)) / looks, np.bincount(item, values * (turn == looks))

    if looks > 1:
        mean, following = by_item(answer)
        yield disagreement(mean, by_item(answer**2)[0], following, looks)
    for trait in _traits(log):
        yield by_item(trait[in_queue])


def _z(values: np.ndarray, others: np.ndarray | None = None) -> float:
    """Welch's statistic, or the one-sample one against zero."""
    difference, variance = values.mean(), values.var() / len(values)
    if others is not None:
        difference, variance = difference - others.mean(), variance + others.var() / len(others)
    return float(difference / np.sqrt(variance + 1e-12))


def _only_disputes_got_more(item: np.ndarray, answer: np.ndarray) -> bool:
    size = np.bincount(item)
    disputed = np.bincount(item, answer**2) * size - np.bincount(item, answer) ** 2 > 1e-9
    for looks in range(2, size.max(initial=0)):
        continued, stopped = size > looks, size == looks
        if min(continued.sum(), stopped.sum()) >= FEWEST_LOOKS:
            return bool(disputed[continued].mean() > 0.9 and disputed[stopped].mean() < 0.4)
    return False


def _kappa(item: np.ndarray, answer: np.ndarray, turn: np.ndarray) -> float:
    """Scott's pi between each item's first and second look. 0 where there are too few to tell."""
    if (turn == 1).sum() < FEWEST_LOOKS:
        return 0.0
    first = np.zeros(item.max() + 1)
    first[item[turn == 0]] = answer[turn == 0]
    first, second = first[item[turn == 1]], answer[turn == 1]
    shares = np.unique([first, second], return_counts=True)[1] / (2 * len(first))
    by_chance = shares @ shares
    return float(((first == second).mean() - by_chance) / max(1 - by_chance, 1e-9))


def _has_review_step(log: Log) -> bool:
    """Whether one of the user's own columns, such as `stage`, calls some judgments of an item reviews."""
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
