"""P2, from a log's sentinels. It is about these raters on such pairs, and not about the log's own labels."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.design.curve import COLUMNS
from audit_helpers.errors import Reason
from audit_helpers.findings import wording
from audit_helpers.findings.finding import SENTINELS, Finding
from audit_helpers.findings.verdict import as_finding, is_flat, not_testable
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log
from audit_helpers.model.effect import ALPHA, Effect
from audit_helpers.model.sentinels import Answers, SentinelSlopes, Slots, estimate_slopes, fell_at_random
from audit_helpers.model.uncertainty import Uncertainty

FEWEST_ANSWERS = 10
# The least p of a fall that the pure pairs do not show by themselves. It can be supported, but not found.
ONLY_A_SIGN = ALPHA / 2
# The variance over redraws is known and not estimated, so the curve is the normal one.
NORMAL_DF = 1e6
# A rater who leaves for other work for less than this many minutes may come back no fresher.
LONG_GAP = 120.0
_NO_ORDER = Reason(
    "no_order", "The log does not say when each sentinel was answered.", "Log each answer's time."
)
_TOO_FEW = Reason(
    "few_sentinels",
    f"Too few sentinels have been answered: it takes {FEWEST_ANSWERS} of each kind, and {SMALLEST_GROUP} raters.",
    "Export more of the queue.",
)
_NOT_AT_RANDOM = Reason(
    "plan_not_followed",
    "The plan was not followed: the sentinels are bunched, or gather at one end of the sessions.",
    "Serve the queue in its own order, and export whole sessions with their ordinary tasks.",
)
_NO_MIRRORS = Reason(
    "mirrors_failed",
    "The mirrors did not lose as they were meant to, so noise cannot be told from a change of taste.",
    "Use a bank whose mirrors have a flaw that shows at a glance, with --bank.",
)
_MOVED_APART = Reason(
    "kinds_differ",
    "Pure pairs and mirrors did not move alike. Late raters may be noisier, or weigh the mirrors' flaws "
    "differently, which can fake a shift or hide one.",
)
_SCOPE = Reason("scope", "This is about these raters on sentinels, and not how many ordinary labels changed.")
_AFTER_BREAKS = Reason(
    "longer_sessions",
    "It is not ruled out if raters do other work in their pauses, and go on tiring.",
    f"If they do, give --session-gap {LONG_GAP:g}.",
)


@dataclass(frozen=True)
class SentinelShift:
    effect: Effect
    slopes: SentinelSlopes


def measure_sentinels(log: Log, style: str) -> SentinelShift | Reason:
    """The shift on a log's sentinels, or why there is none. Only a rater's first look at a pair counts."""
    state = log.session_state
    if state is None:
        return _NO_ORDER
    work = log.judgments.dropna(subset=state).sort_values(["session", "position"]).reset_index(drop=True)
    fresh, late = work[state].quantile([0.1, 0.9])
    slots = Slots(work["session"].to_numpy(), work[state].to_numpy() / max(late - fresh, 1e-9))
    met = work[work["sentinel"] >= 0]
    looks = met.drop_duplicates(["rater", "sentinel"])
    answers = _as_answers(looks)
    raters, mirrors = looks["rater"].nunique(), int(answers.mirror.sum())
    if min(mirrors, len(looks) - mirrors) < FEWEST_ANSWERS or raters < SMALLEST_GROUP:
        return _TOO_FEW
    pure_wins, mirror_wins = answers.won[~answers.mirror].mean(), answers.won[answers.mirror].mean()
    wins = f"The styled reply won {pure_wins:.0%} of pure pairs and {mirror_wins:.0%} of mirrors"
    slopes = estimate_slopes(slots, answers)
    if slopes is None:
        return replace(_NO_MIRRORS, cause=f"{wins}. {_NO_MIRRORS.cause}")
    if not (slopes.pure.se and slopes.mirror.se):
        return Reason("no_spread", "The answers to sentinels, or their places in a session, hardly vary.")
    followed = fell_at_random(slots, _as_answers(met))
    repeats = len(met) - len(looks)
    again = f", of which {repeats:,} were a rater's second look" if repeats else ""
    planned = f", against {log.sentinel_key.share:.1%} in the plan" if log.sentinel_key else ""
    spread = ", and spread at random as planned" if followed else ""
    share = f"{len(met) / len(work):.1%} of the work"
    answered = f"Raters answered {len(met):,} sentinels{again}. They were {share}{planned}{spread}."
    as_meant = ", as meant" if pure_wins > 0.5 > mirror_wins else ""
    shift, level = slopes.shift, 100 * answers.won.mean()
    moved_apart = slopes.apart.p < ALPHA or (shift.p < ALPHA and not slopes.borne_out)
    unconfirmed_p = ONLY_A_SIGN if slopes.borne_out else ALPHA
    effect = Effect(
        measure=style,
        state=state,
        estimate=shift.estimate,
        uncertainty=Uncertainty(shift.se, NORMAL_DF, raters),
        design=SENTINELS,
        judgments=len(looks),
        fresh=fresh,
        late=late,
        level=level - shift.estimate * (looks[state].mean() - fresh) / (late - fresh),
        least_p=0.0 if slopes.shows_in_pure_pairs else unconfirmed_p,
        obstacle=None if followed else _NOT_AT_RANDOM,
        blind_spot=_MOVED_APART if moved_apart else None,
        caveats=(_SCOPE, Reason("plan_followed", answered), Reason("kinds", f"{wins}{as_meant}.")),
    )
    return SentinelShift(effect, slopes)


def _as_answers(rows: pd.DataFrame) -> Answers:
    return Answers(
        slot=rows.index.to_numpy(),
        pair=pd.factorize(rows["sentinel"])[0],
        rater=pd.factorize(rows["rater"])[0],
        side=(rows["styled_side"] == rows["side"]).to_numpy(dtype=int),
        mirror=rows["mirror"].to_numpy(dtype=bool),
        won=np.where(rows["styled_side"] > 0, rows["first"], 1 - rows["first"]),
    )


def sentinel_curve(log: Log, bins: int = 4) -> pd.DataFrame:
    """How often the styled reply of a sentinel won, in steps of the session, as `estimate_curve` gives a measure.

    Parameters
    ----------
    log : Log
    bins : int
        The number of steps.

    Returns
    -------
    DataFrame
        Each step is against the first, with nothing held fixed.

    Examples
    --------
    >>> ah.sentinel_curve(log).empty  # This log has no sentinels.
    True
    """
    state, key = log.session_state, log.sentinel_key
    if state is None or key is None or isinstance(measure_sentinels(log, key.style), Reason):
        return pd.DataFrame(columns=COLUMNS)
    met = log.judgments[log.judgments["sentinel"] >= 0].dropna(subset=state)
    won = pd.Series(100 * _as_answers(met).won, met.index)
    step = pd.qcut(met[state], bins, labels=False, duplicates="drop")
    steps = (won - won.groupby(met["mirror"]).transform("mean")).groupby(step).agg(["mean", "sem", "size"])
    change = steps["mean"] - steps["mean"].iloc[0]
    margin = 1.96 * np.hypot(steps["sem"], steps["sem"].iloc[0]) * (np.arange(len(steps)) > 0)
    at = met[state].groupby(step).mean()
    columns = key.style, state, at, change, change - margin, change + margin, steps["size"]
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def judge_sentinels(log: Log, style: str, smallest_effect: float) -> Finding:
    """The finding of P2, for a log with a key."""
    measured = measure_sentinels(log, style)
    if isinstance(measured, Reason):
        return replace(not_testable("P2", measured, log), design=SENTINELS, smallest_effect=smallest_effect)
    effect = measured.effect
    if effect.state == "minutes" and effect.uncertainty.half_width(1 - 2 * ALPHA) < smallest_effect:
        longer = measure_sentinels(log.with_session_gap(max(LONG_GAP, log.settings.session_gap)), style)
        if isinstance(longer, SentinelShift) and not is_flat(longer.effect, smallest_effect):
            effect = replace(effect, blind_spot=effect.blind_spot or _AFTER_BREAKS)
    subject = f"{wording.measure_name(effect.measure)} on sentinels"
    return replace(as_finding("P2", log, [effect], smallest_effect, subject), style=effect.measure)
