"""Does a supported effect survive other reasonable choices of analysis?"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from audit_helpers.design.shift import Model, Shift, estimate_shift
from audit_helpers.findings.finding import Check, Finding
from audit_helpers.findings.verdict import ALPHA
from audit_helpers.findings.wording import control_name, listed
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.parallel import side_by_side

OTHER_GAPS = (10, 60)
LONGEST_WARM_UP = 10
# A sample has at least this many judgments, and enough for the effect to be this many standard errors.
SAMPLED_JUDGMENTS, PLAIN_IN_ERRORS = 100_000, 8
SAMPLED = " (sample)"


def check_robustness(log: Log, finding: Finding, *shifts: Shift) -> Finding:
    """Adds the checks to a supported finding, and any failure to its sentence. Others pass through."""
    if not finding.supported or finding.measure is None or finding.state is None:
        return finding
    measure = finding.measure
    model = next(shift.models[measure] for shift in shifts if shift.state == finding.state)
    checks = _checks(log, model, measure, finding.state)
    failed = [check.check for check in checks if not check.survives]
    finding, which = replace(finding, robustness=tuple(checks)), listed(failed, "or")
    if len(failed) > 3:
        which = f"{len(failed)} of {len(checks)} changes to the analysis, such as {failed[0]}"
    return finding.adding(f"It does not survive {which}.") if failed else finding


@once_per_log
def _checks(log: Log, model: Model, measure: str, state: str) -> list[Check]:
    reported = model.effects[measure]

    def check(name: str, share: float) -> Check:
        effect = refits[name](share).effects.get(measure)
        if effect is None:
            return Check(name, None, None, False)
        survives = effect.p < ALPHA and effect.estimate * reported.estimate > 0 and not effect.obstacle
        return Check(
            name + SAMPLED if share < 1 else name, effect.estimate, effect.interval(), bool(survives)
        )

    refits = dict(_refits(log, model, measure, state))
    # Of a large log's pairs, the share in which this effect would still be plain.
    plain = (PLAIN_IN_ERRORS * reported.uncertainty.se / reported.estimate) ** 2
    share = float(max(plain, SAMPLED_JUDGMENTS / reported.judgments))
    if share >= 0.5:
        return [check(name, 1.0) for name in refits]
    sampled = side_by_side(partial(check, share=share), list(refits), len(log.tested))
    # Only the whole log can fail a check.
    return [
        found if found.survives else check(name, 1.0) for name, found in zip(refits, sampled, strict=True)
    ]


@once_per_log
def _sample(log: Log, share: float) -> Log:
    if share == 1:
        return log
    item = log.judgments["item"]
    drawn = np.random.default_rng(log.settings.seed).random(item.max() + 1) < share
    return log.keeping(pd.Series(drawn[item], item.index))


def _refits(
    log: Log, model: Model, measure: str, state: str
) -> Iterator[tuple[str, Callable[[float], Shift]]]:
    """Each other reasonable way to make the estimate: its name, and the fit to a given share of the items."""

    def refit(
        share: float,
        gap: float | None = None,
        keep: pd.Series | None = None,
        along: str = state,
        without: str | None = None,
    ) -> Shift:
        changed = _sample(log.with_session_gap(gap) if gap else log, share)
        if keep is not None:
            changed = changed.keeping(keep.loc[changed.judgments.index])
        return estimate_shift(changed, [measure], along, [name for name in model.holding if name != without])

    judgments = log.judgments
    for gap in OTHER_GAPS:
        if log.session_state == "minutes" and gap != log.settings.session_gap:
            yield f"a session gap of {gap} minutes", partial(refit, gap=gap)
    if state == "minutes":
        yield "counting position in place of minutes", partial(refit, along="position")
    if log.session_state is not None:
        warm_up = min(math.ceil(judgments["position"].quantile(0.9) / 10) or 1, LONGEST_WARM_UP)
        yield "dropping each session's warm-up", partial(refit, keep=judgments["position"] >= warm_up)
    for control in model.holding:
        if control != measure:
            yield f"dropping the control for {control_name(control)}", partial(refit, without=control)
    toward_effect = model.influence[measure] * np.sign(model.effects[measure].estimate)
    for unit in ("rater", "day"):
        if unit in judgments and judgments[unit].nunique() > 1:
            strongest = toward_effect.groupby(judgments[unit].loc[toward_effect.index]).sum().idxmax()
            yield f"dropping the most influential {unit}", partial(refit, keep=judgments[unit] != strongest)
