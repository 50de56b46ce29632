"""From a request, a log and a file of pairs to a plan of either kind."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from audit_helpers.errors import InputError
from audit_helpers.log.loading import Sources, load_with
from audit_helpers.log.log import Log
from audit_helpers.storage.config import resolve_settings
from audit_helpers.tools.plan.answers import offered_answers
from audit_helpers.tools.plan.pairs import read_pairs, stand_in_pairs
from audit_helpers.tools.plan.production import SecondLookPlan, plan_second_looks
from audit_helpers.tools.plan.request import Request
from audit_helpers.tools.plan.sizing import Plan, plan_study
from audit_helpers.tools.plan.team import learn_team


def make_plan(
    request: Request,
    log: Log | Sources | None = None,
    *,
    pairs: str | Path | None = None,
    smallest_effect: float | None = None,
    effort: float = 1.0,
    config: str | PathLike[str] | None = None,
    **settings: Any,
) -> Plan | SecondLookPlan:
    """Plan second looks at a log's pairs if the request asks for them, and otherwise a study.

    Simulated raters follow the schedule, and the audit's own estimator measures them. That gives the power.

    Parameters
    ----------
    request : Request
        The shift to find, and what can be spent on it.
    log : Log, path or DataFrame, optional
        The log whose pairs get second looks. For a study, a past log to learn noise, pace and grades from.
    pairs : path, optional
        For a study, the file of pairs to schedule. Without it, the plan has a size but no schedule.
    smallest_effect : float, optional
        The threshold to pre-register. By default 3 points, or half the shift if that is less.
    effort : float
        Scales the number of rehearsals. More of them take longer, and give a steadier power.
    config, **settings
        As for `load`, where `log` is still to be read.

    Returns
    -------
    Plan or SecondLookPlan
        Both have ``.power``, ``.shift_found``, ``.schedule``, ``.power_by_size()`` and ``.power_by_shift()``.

    Examples
    --------
    >>> plan = ah.plan.make_plan(ah.plan.Request(shift=12, budget=600), effort=0.05)
    >>> plan.shape.judgments, plan.power < 0.8
    (600, True)
    """
    request.check_inputs(has_log=log is not None, has_pairs=pairs is not None)
    if isinstance(log, Log):
        if config or settings:
            raise InputError("The log is already loaded, with settings of its own. Give these to `load`.")
        resolved = log.settings
    else:
        resolved = resolve_settings(None if config is None else str(config), **settings)
        log = None if log is None else load_with(log, resolved)
    resolved = replace(resolved, smallest_effect=request.threshold(smallest_effect, resolved.smallest_effect))
    if log is not None and request.second_looks is not None:
        return plan_second_looks(request, replace(log, settings=resolved), effort)
    if log is not None and log.kind == "ratings":
        raise InputError(
            "A study compares pairs, and this log holds ratings. Add --second-looks 10% to plan second "
            "ratings of its responses."
        )
    drawn_from = read_pairs(pairs, resolved.style, resolved) if pairs else stand_in_pairs(log, resolved.style)
    plan = plan_study(request, learn_team(log), drawn_from, resolved, effort)
    answers = offered_answers(log, resolved)
    choices = {answer: meaning for answer, meaning in answers.items() if answer in resolved.choices}
    return replace(plan, answers=tuple(answers), settings=replace(plan.settings, choices=choices))
