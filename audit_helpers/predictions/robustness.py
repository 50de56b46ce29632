"""Does a supported effect survive other reasonable choices of analysis?"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from audit_helpers.estimating.shift import Model, Shift, estimate_shift
from audit_helpers.measuring.log import Log
from audit_helpers.predictions.finding import Check, Finding
from audit_helpers.predictions.verdict import ALPHA
from audit_helpers.predictions.wording import listed

OTHER_GAPS = (10, 60)
LONGEST_WARM_UP = 10
_CONTROLS = {"raters": "raters' own habits", "session": "session time", "hour": "the hour of day"}


def check_robustness(log: Log, finding: Finding, *shifts: Shift) -> Finding:
    """Adds the checks to a supported finding, and any failure to its sentence. Others pass through."""
    if not finding.supported or finding.measure is None or finding.state is None:
        return finding
    measure = finding.measure
    model = next(shift.models[measure] for shift in shifts if shift.state == finding.state)
    checks = []
    for name, other, state, holding in _alternatives(log, model, measure, finding.state):
        effect = estimate_shift(other, [measure], state, holding).effects.get(measure)
        if effect is None:
            checks.append(Check(name, None, None, False))
        else:
            survives = effect.p < ALPHA and effect.estimate * model.effects[measure].estimate > 0
            checks.append(
                Check(name, effect.estimate, effect.interval(), bool(survives and not effect.obstacle))
            )
    failed = [check.check for check in checks if not check.survives]
    caveat = f" It does not survive {listed(failed, 'or')}." if failed else ""
    if len(failed) > 3:
        caveat = f" It does not survive {len(failed)} of {len(checks)} changes to the analysis, such as {failed[0]}."
    return replace(finding, robustness=tuple(checks), summary=finding.summary + caveat)


def _alternatives(
    log: Log, model: Model, measure: str, state: str
) -> Iterator[tuple[str, Log, str, tuple[str, ...]]]:
    holding, judgments = model.holding, log.judgments
    if log.session_state == "minutes":
        for gap in OTHER_GAPS:
            if gap != log.settings.session_gap:
                yield f"a session gap of {gap} minutes", log.with_session_gap(gap), state, holding
    if state == "minutes":
        yield "counting position in place of minutes", log, "position", holding
    if log.session_state is not None:
        warm_up = min(math.ceil(judgments["position"].quantile(0.9) / 10) or 1, LONGEST_WARM_UP)
        yield "dropping each session's warm-up", log.keeping(judgments["position"] >= warm_up), state, holding
    for control in holding:
        if control != measure:
            others = tuple(name for name in holding if name != control)
            yield f"dropping the control for {_CONTROLS.get(control, control)}", log, state, others
    toward_effect = model.influence[measure] * np.sign(model.effects[measure].estimate)
    for unit in ("rater", "day"):
        if unit in judgments and judgments[unit].nunique() > 1:
            strongest = toward_effect.groupby(judgments[unit]).sum().idxmax()
            yield (
                f"dropping the most influential {unit}",
                log.keeping(judgments[unit] != strongest),
                state,
                holding,
            )
