"""From a log to each prediction's finding. The notebooks, `audit` and the calibration all go through here."""

from collections.abc import Collection, Iterable, Sequence

from audit_helpers.design.shift import Shift, estimate_shift, separate_from_hour
from audit_helpers.errors import InputError
from audit_helpers.findings.aggregation import Aggregation, aggregate_shift
from audit_helpers.findings.finding import CLAIMS, DIRECT, Finding, Prediction
from audit_helpers.findings.next_step import with_cheapest_way
from audit_helpers.findings.predictions import (
    judge_aggregation,
    judge_reward_models,
    judge_session_shift,
    judge_stress,
    judge_style_shift,
    stress_measures,
)
from audit_helpers.findings.reward import Embedder
from audit_helpers.findings.robustness import check_robustness
from audit_helpers.findings.sensitivity import RewardModels, train_reward_models
from audit_helpers.findings.sentinels import judge_sentinels
from audit_helpers.findings.verdict import family_measures
from audit_helpers.log.log import Log, require_log
from audit_helpers.log.states import SESSION
from audit_helpers.scoring.authenticity import FAMILIES
from audit_helpers.settings import require_one_of

FOLLOWING_P2 = ("P4", "P5")


def judge(
    log: Log,
    prediction: Prediction,
    *,
    style: str | None = None,
    holding: str | Collection[str] | None = None,
    smallest_effect: float | None = None,
    following: Finding | None = None,
    using: Aggregation | RewardModels | None = None,
    robustness: bool = True,
) -> Finding:
    """Test one prediction, and give its verdict.

    Parameters
    ----------
    log : Log
    prediction : {"P1", "P2", "P3", "P4", "P5"}
    style : str, optional
        The audited style. By default, the log's setting.
    holding : list of str, optional
        The controls, as for `estimate_shift`. The hour of day joins them for a measure that changes with it.
    smallest_effect : float, optional
        The smallest shift that matters, in points. By default, the log's setting.
    following : Finding, optional
        For P4 and P5, the finding of P2. They take its style and controls, and its threshold unless given one.
    using : optional
        For P4 the result of `aggregate_shift`, and for P5 that of `train_reward_models`, if you have it already.
    robustness : bool
        Whether a supported P1, P2 or P3 is refitted under other reasonable choices.

    Returns
    -------
    Finding

    Examples
    --------
    >>> p2 = ah.judge(log, "P2", smallest_effect=25)
    >>> ah.judge(log, "P4", following=p2).smallest_effect
    25
    """
    require_log(log)
    require_one_of(prediction, CLAIMS, "prediction")
    style = style or log.settings.style
    if style not in FAMILIES and f"{style}_first" not in log.judgments:
        require_one_of(style, log.styles, "style of this log (log.with_style adds one)")
    smallest = log.settings.smallest_effect if smallest_effect is None else smallest_effect
    if isinstance(smallest, bool) or not (isinstance(smallest, int | float) and 0 < smallest < 100):
        raise InputError(f"smallest_effect is {smallest!r}.", "Give a number of points between 0 and 100.")
    if prediction in FOLLOWING_P2:
        p2 = following or judge(
            log, "P2", style=style, holding=holding, smallest_effect=smallest, robustness=False
        )
        if p2.prediction != "P2":
            raise InputError(f"{prediction} follows from P2, not from {p2.prediction}.")
        if smallest_effect is None:
            smallest = p2.smallest_effect or smallest
        return _judge_following(log, prediction, p2, smallest, using)

    if prediction == "P2" and log.sentinel_key and log.sentinel_key.style == style:
        return with_cheapest_way(log, judge_sentinels(log, style, smallest))

    measures = [style] if prediction == "P2" else list(dict.fromkeys([*family_measures(log), style]))
    states = stress_measures(log) if prediction == "P3" else [SESSION]
    shifts = [_estimate(log, measures, state, holding) for state in states]
    if prediction == "P1":
        finding = judge_session_shift(
            log, shifts[0], estimate_shift(log, measures, "hour", holding), smallest
        )
    elif prediction == "P2":
        finding = judge_style_shift(log, shifts[0], smallest)
    else:
        finding = judge_stress(log, shifts, smallest)
    return with_cheapest_way(log, check_robustness(log, finding, *shifts) if robustness else finding)


def says_nothing(finding: Finding) -> bool:
    """Whether its section would only repeat why there is no verdict. P1's and P2's rough estimates are worth a look."""
    is_rough = all(member.obstacle for member in finding.members)
    return not finding.members or (is_rough and finding.prediction not in ("P1", "P2"))


def shift_behind(log: Log, finding: Finding) -> Shift:
    """The estimate that a finding was judged from: its measure along its state, with its controls.

    Parameters
    ----------
    log : Log
    finding : Finding
        Of P1, P2 or P3.

    Returns
    -------
    Shift

    Examples
    --------
    >>> p2 = ah.judge(log, "P2", holding=["raters", "length"])
    >>> ah.shift_behind(log, p2).effects["authenticity"].estimate == p2.estimate
    True
    """
    measure = finding.measure or finding.style or log.settings.style
    return _estimate(log, [measure], finding.state or SESSION, finding.holding)


def _estimate(log: Log, measures: Sequence[str], state: str, holding: str | Collection[str] | None) -> Shift:
    return separate_from_hour(log, estimate_shift(log, measures, state, holding))


def _judge_following(
    log: Log, prediction: str, p2: Finding, smallest_effect: float, using: Aggregation | RewardModels | None
) -> Finding:
    style = p2.style or log.settings.style
    if using is not None and using.style != style:
        raise InputError(
            f"{prediction} was worked out for {using.style}, but P2 is about {style}.", "Use P2's style."
        )
    if prediction == "P4":
        if not isinstance(using, Aggregation):
            using = aggregate_shift(log, shift_behind(log, p2), style)
        return judge_aggregation(log, using, p2, smallest_effect)
    if not isinstance(using, RewardModels):
        using = train_reward_models(log, shift_behind(log, p2), style)
    return judge_reward_models(log, using, p2, smallest_effect)


def find(
    log: Log, names: Iterable[str] = CLAIMS, robustness: bool = True, embed: Embedder | None = None
) -> dict[str, Finding]:
    """The named predictions with their default arguments, for the log's primary dimension."""
    wanted = set(names)
    found: dict[str, Finding] = {}
    for name in DIRECT:
        if name in wanted:
            found[name] = judge(log, name, robustness=robustness)
    if wanted & set(FOLLOWING_P2):
        p2 = found.get("P2") or judge(log, "P2", robustness=False)
        if "P4" in wanted:
            found["P4"] = judge(log, "P4", following=p2)
        if "P5" in wanted:
            models = train_reward_models(log, shift_behind(log, p2), log.settings.style, embed=embed)
            found["P5"] = judge(log, "P5", following=p2, using=models)
    return found
