"""From a request, a log and a file of pairs to a plan of any kind."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from audit_helpers.errors import InputError
from audit_helpers.log.loading import Sources, load_with
from audit_helpers.log.log import Log
from audit_helpers.settings import Settings
from audit_helpers.storage.config import resolve_settings
from audit_helpers.tools.plan.pairs import read_pairs, stand_in_pairs
from audit_helpers.tools.plan.plans import Plan
from audit_helpers.tools.plan.rehearsal import learn_team
from audit_helpers.tools.plan.request import Request
from audit_helpers.tools.plan.second_looks import plan_second_looks
from audit_helpers.tools.plan.sentinels import plan_sentinels
from audit_helpers.tools.plan.study import plan_study

# Each meaning, from left to right, in words that the reader knows with no flags.
_WORDS = {
    "much-a": "A is much better",
    "a": "A is better",
    "slightly-a": "A is slightly better",
    "tie": "Tie",
    "slightly-b": "B is slightly better",
    "b": "B is better",
    "much-b": "B is much better",
}
MOST_RATINGS = 11


def make_plan(
    request: Request,
    log: Log | Sources | None = None,
    *,
    pairs: str | Path | None = None,
    bank: str | Path | None = None,
    smallest_effect: float | None = None,
    effort: float = 1.0,
    config: str | Path | None = None,
    **settings: object,
) -> Plan:
    """Plan sentinels or second looks if the request asks for them, and otherwise a study.

    Parameters
    ----------
    request : Request
        The shift to find, and what can be spent on it.
    log : Log, path or DataFrame, optional
        The log whose pairs get second looks. Otherwise a past log, to learn noise, pace and grades from.
    pairs : path, optional
        The tasks to mix sentinels into, or a study's pairs. Without it, the plan has a size but no tasks.
    bank : path, optional
        A table of your own sentinels: prompt, styled, plain and kind.
    smallest_effect : float, optional
        The threshold to pre-register. By default 3 points, or half the shift if that is less.
    effort : float
        Scales the number of rehearsals. More of them take longer, and give a steadier power.
    config, **settings
        As for `load`, where `log` is still to be read.

    Returns
    -------
    Plan
        It has ``.power``, ``.shift_found``, ``.schedule``, ``.power_by_size()`` and ``.power_by_shift()``.

    Examples
    --------
    >>> plan = ah.plan.make_plan(ah.plan.Request(shift=12, budget=600), effort=0.05)
    >>> plan.shape.judgments, plan.power < 0.8
    (600, True)
    """
    request.check_inputs(has_log=log is not None, has_pairs=pairs is not None, has_bank=bank is not None)
    if isinstance(log, Log):
        if config or settings:
            raise InputError("The log is already loaded, with settings of its own. Give these to `load`.")
        resolved = log.settings
    else:
        resolved = resolve_settings(config, **settings)
        log = None if log is None else load_with(log, resolved)
    resolved = replace(resolved, smallest_effect=request.threshold(smallest_effect, resolved.smallest_effect))
    team, answers = learn_team(log), _offered_answers(log, resolved)
    given = {name: value for name in ("seconds", "session_minutes") if (value := getattr(request, name))}
    team = replace(team, **given, answers=tuple(answers))
    if log is not None and request.second_looks is not None:
        return plan_second_looks(request, team, replace(log, settings=resolved), effort)
    if team.rates:
        cause = "Sentinels and studies compare pairs, and this log holds ratings."
        raise InputError(cause, "Plan second ratings of its responses, with --second-looks 10%.")
    plan: Plan
    if request.sentinels is not None:
        plan = plan_sentinels(request, team, resolved, log, pairs, bank)
    else:
        drawn_from = read_pairs(pairs, resolved) if pairs else stand_in_pairs(log, resolved.style)
        plan = plan_study(request, team, drawn_from, resolved, effort)
    choices = {answer: meaning for answer, meaning in answers.items() if answer in resolved.choices}
    return replace(plan, settings=replace(plan.settings, choices=choices))


def _offered_answers(log: Log | None, settings: Settings) -> dict[str, str]:
    """Answer to meaning, from left to right: the user's own, else as many grades as the past log has."""
    if log is not None and (scale := log.reading.scales.get(log.dimension)):
        low, high = scale
        points = np.linspace(low, high, np.clip(round(high - low) + 1, 2, MOST_RATINGS))
        return {f"{point:g}": f"{point:g}" for point in points}
    own = {meaning: answer for answer, meaning in reversed([*settings.choices.items()]) if "*" not in answer}
    steps = 1
    if log is not None and "grade" in log.judgments:
        grades = log.judgments["grade"].abs()
        steps = grades[grades > 0].nunique()
    declared = [meaning for meaning in _WORDS if meaning in own]
    if all(sum(meaning.endswith(side) for meaning in declared) >= steps for side in "ab"):
        words = {meaning: own.get(meaning, "Tie") for meaning in _WORDS if meaning in (*own, "tie")}
    elif steps == 1:
        own, words = {}, {"a": "A", "tie": "Tie", "b": "B"}
    else:
        own = {}
        words = {meaning: text for meaning, text in _WORDS.items() if steps > 2 or "much" not in meaning}
    if log is not None and "tie" not in own and not (log.judgments["choice"] == "tie").any():
        del words["tie"]
    return {answer: meaning for meaning, answer in words.items()}
