"""A taste along its state, before and after correction."""

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.corrections.bias import Bias, fresh_tastes
from audit_helpers.corrections.exposure import in_group
from audit_helpers.corrections.labels import Labels, uncorrected
from audit_helpers.findings.reward import tested_styles
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.measures import measure_named

COLUMNS = ["labels", "at", "estimate", "low", "high"]
FEWEST_IN_A_BIN = 50


def before_and_after(bias: Bias, corrected: Labels, bins: int = 5) -> pd.DataFrame:
    """Follow the first corrected measure along its state, in the labels as given and as corrected.

    These are plain levels, net only of the side and the other styles. They also carry any difference between
    the items that came early and late, so a corrected line need not be flat.

    Parameters
    ----------
    bias : Bias
        From `measure_bias`.
    corrected : Labels
        From `normalise` or `reweight`.
    bins : int
        The number of equal-sized steps of the state. One with under five raters is left out.

    Returns
    -------
    DataFrame
        `labels` ("as given" or "corrected"), the step's mean state `at`, and the level as `estimate`, with its
        95% interval `low` to `high`. Empty if nothing is corrected.

    Examples
    --------
    >>> bias = ah.corrections.measure_bias(log, [])
    >>> list(ah.corrections.before_and_after(bias, ah.corrections.normalise(bias)))
    ['labels', 'at', 'estimate', 'low', 'high']
    """
    if not bias.members:
        return pd.DataFrame(columns=COLUMNS)
    log, member = bias.log, bias.members[0]
    styles, tastes = tested_styles(log), fresh_tastes(log)
    column = 1 + styles.index(member.measure) if member.measure in styles else 0
    neutral, rater = measure_named(log, member.measure).neutral, log.tested["rater"].to_numpy()
    state = log.tested[member.state].where(in_group(log, member)).to_numpy(dtype=float)
    edges = np.unique(np.nanquantile(state, np.linspace(0, 1, bins + 1)[1:-1]))
    step = np.where(np.isnan(state), -1, np.searchsorted(edges, state))
    rows = []
    for number in range(len(edges) + 1):
        inside = np.flatnonzero(step == number)
        raters = np.count_nonzero(np.bincount(rater[inside]))
        if len(inside) < FEWEST_IN_A_BIN or raters < SMALLEST_GROUP:
            continue
        terms = tastes[inside]
        for name, labels in (("as given", uncorrected(bias)), ("corrected", corrected)):
            lean, weighted = labels.first[inside] - 0.5, terms.T * labels.weight[inside]
            solver = np.linalg.pinv(weighted @ terms, rcond=1e-10) @ weighted
            slopes = solver @ lean
            by_rater = np.bincount(rater[inside], solver[column] * (lean - terms @ slopes))
            margin = 100 * special.stdtrit(raters - 1, 0.975) * np.linalg.norm(by_rater)
            level = neutral + 100 * slopes[column]
            rows.append((name, state[inside].mean(), level, level - margin, level + margin))
    return pd.DataFrame(rows, columns=COLUMNS)
