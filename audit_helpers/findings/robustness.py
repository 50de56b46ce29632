"""Does a supported effect survive other reasonable choices of analysis?"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from audit_helpers.design.shift import Model, Shift, estimate_shift
from audit_helpers.findings.finding import Check, Finding
from audit_helpers.findings.verdict import ALPHA
from audit_helpers.findings.wording import control_name, listed
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.model.effect import Effect
from audit_helpers.parallel import side_by_side

OTHER_GAPS = (10, 60)
LONGEST_WARM_UP = 10
# A sample has at least this many judgments, and enough for the effect to be this many standard errors.
SAMPLED_JUDGMENTS, PLAIN_IN_ERRORS = 100_000, 8
SAMPLED = " (sample)"


@dataclass(frozen=True)
class _Alternative:
    """Another reasonable way to make the same estimate."""

    name: str
    log: Callable[[float], Log]
    """The changed log, given the share of its items to use."""
    state: str
    holding: tuple[str, ...]


def check_robustness(log: Log, finding: Finding, *shifts: Shift) -> Finding:
    """Adds the checks to a supported finding, and any failure to its sentence. Others pass through."""
    if not finding.supported or finding.measure is None or finding.state is None:
        return finding
    measure = finding.measure
    model = next(shift.models[measure] for shift in shifts if shift.state == finding.state)
    checks = _checks(log, model, measure, finding.state)
    failed = [check.check for check in checks if not check.survives]
    caveat = f" It does not survive {listed(failed, 'or')}." if failed else ""
    if len(failed) > 3:
        caveat = f" It does not survive {len(failed)} of {len(checks)} changes to the analysis, such as {failed[0]}."
    return replace(finding, robustness=tuple(checks), summary=finding.summary + caveat)


@once_per_log
def _checks(log: Log, model: Model, measure: str, state: str) -> list[Check]:
    reported = model.effects[measure]
    share = _share_that_suffices(reported)

    def check(alternative: _Alternative, part: float) -> Check:
        changed, name = alternative.log(part), alternative.name
        effect = estimate_shift(changed, [measure], alternative.state, alternative.holding).effects.get(
            measure
        )
        return _compare(name + SAMPLED if part < 1 else name, effect, reported)

    alternatives = list(_alternatives(log, model, measure, state))
    if share == 1:
        return [check(alternative, 1.0) for alternative in alternatives]
    sampled = side_by_side(partial(check, part=share), alternatives, len(log.tested))
    # Only the whole log can fail a check.
    return [
        found if found.survives else check(alternative, 1.0)
        for found, alternative in zip(sampled, alternatives, strict=True)
    ]


def _compare(name: str, effect: Effect | None, reported: Effect) -> Check:
    if effect is None:
        return Check(name, None, None, False)
    survives = effect.p < ALPHA and effect.estimate * reported.estimate > 0 and not effect.obstacle
    return Check(name, effect.estimate, effect.interval(), bool(survives))


def _share_that_suffices(effect: Effect) -> float:
    """Of a large log's pairs, the share in which this effect would still be plain."""
    plain = (PLAIN_IN_ERRORS * effect.uncertainty.se / effect.estimate) ** 2
    share = max(plain, SAMPLED_JUDGMENTS / effect.judgments)
    return float(share) if share < 0.5 else 1.0


@once_per_log
def _sample(log: Log, share: float) -> Log:
    if share == 1:
        return log
    item = log.judgments["item"]
    drawn = np.random.default_rng(log.settings.seed).random(item.max() + 1) < share
    return log.keeping(pd.Series(drawn[item], item.index))


def _with_gap(log: Log, gap: float, share: float) -> Log:
    return _sample(log.with_session_gap(gap), share)


def _keeping(log: Log, keep: pd.Series, share: float) -> Log:
    sample = _sample(log, share)
    return sample.keeping(keep.loc[sample.judgments.index])


def _alternatives(log: Log, model: Model, measure: str, state: str) -> Iterator[_Alternative]:
    judgments = log.judgments
    reported = _Alternative("as reported", partial(_sample, log), state, model.holding)
    if log.session_state == "minutes":
        for gap in OTHER_GAPS:
            if gap != log.settings.session_gap:
                yield replace(
                    reported, name=f"a session gap of {gap} minutes", log=partial(_with_gap, log, gap)
                )
    if state == "minutes":
        yield replace(reported, name="counting position in place of minutes", state="position")
    if log.session_state is not None:
        warm_up = min(math.ceil(judgments["position"].quantile(0.9) / 10) or 1, LONGEST_WARM_UP)
        settled = partial(_keeping, log, judgments["position"] >= warm_up)
        yield replace(reported, name="dropping each session's warm-up", log=settled)
    for control in model.holding:
        if control != measure:
            others = tuple(name for name in model.holding if name != control)
            yield replace(reported, name=f"dropping the control for {control_name(control)}", holding=others)
    toward_effect = model.influence[measure] * np.sign(model.effects[measure].estimate)
    for unit in ("rater", "day"):
        if unit in judgments and judgments[unit].nunique() > 1:
            strongest = toward_effect.groupby(judgments[unit].loc[toward_effect.index]).sum().idxmax()
            without = partial(_keeping, log, judgments[unit] != strongest)
            yield replace(reported, name=f"dropping the most influential {unit}", log=without)
