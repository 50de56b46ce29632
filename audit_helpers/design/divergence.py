"""Test whether groups or raters shift in different ways, which a mean near zero would hide.

With u the sum of a group's influence on the estimate, v the variance of that sum and s its share of the weight,
the group's own shift lies u / s from the mean, and Q = Σ u² / v is χ² with one degree of freedom fewer than there
are groups (Cochran 1954). The variance between raters' shifts follows by moments (DerSimonian and Laird 1986).
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.design.panel import Panel
from audit_helpers.log.log import Log
from audit_helpers.model.effect import FOUND, Divergence
from audit_helpers.model.regression import Coefficient
from audit_helpers.model.uncertainty import Grouping


def find_divergence(log: Log, panel: Panel, found: Coefficient, inflation: float) -> Divergence | None:
    """The largest that is clear: in the log's groups if there is one, else among its raters."""
    candidates = []
    for by in log.group_columns:
        grouping = panel.shared(("groups", by), partial(_grouping, log, panel, by))
        candidates.append(_test(grouping, by, found, inflation))
    among_groups = max(filter(None, candidates), key=lambda divergence: divergence.size, default=None)
    return among_groups or _test(panel.clusters.raters, None, found, inflation)


def _grouping(log: Log, panel: Panel, by: str) -> Grouping:
    return Grouping(pd.factorize(log.groups(by).loc[panel.index])[0], panel.item, panel.within_item)


def _test(grouping: Grouping, by: str | None, found: Coefficient, inflation: float) -> Divergence | None:
    total, variance, share = grouping.sums(found.influence, found.weights, inflation)
    telling = (variance > 0) & (share > 1e-9)
    total, variance, share = total[telling], variance[telling], share[telling]
    if len(total) < 2:
        return None
    p = float(special.chdtrc(len(total) - 1, (total**2 / variance).sum()))
    if p >= FOUND:
        return None
    if by is None:
        between_raters = max(((total**2 - variance * (1 - share)) / share).sum(), 0.0)
        return Divergence(None, float(np.sqrt(found.value**2 + between_raters)), p)
    clearest = np.argmax(total**2 / variance)
    return Divergence(by, float(abs(found.value + total[clearest] / share[clearest])), p)
