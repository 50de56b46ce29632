"""The simulated raters of a rehearsal, who are as noisy as the user's own."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special, stats
from scipy.sparse.linalg import lsqr

from audit_helpers.log.gaps import standard_gap
from audit_helpers.log.log import Log
from audit_helpers.tools.plan.team import Team

# Assumed, since few logs could show them. Raters' own tastes and sides have this SD, beside a noise with an SD
# of 1; the shift differs between raters by this share of itself.
OWN_HABITS, OWN_SHIFT = 0.1, 0.5
MOST_MERIT_FROM_MODELS = 0.8


class RehearsalRaters:
    """Each picks the first response when its lead in style and merit, plus normal noise, is above zero.

    In a log of ratings, that sum is itself the rating.
    """

    def __init__(self, blank: Log, team: Team) -> None:
        self.blank, self.team, state = blank, team, blank.tested[blank.session_state]
        self.gap = standard_gap(blank, blank.settings.style).fillna(0).to_numpy()
        fresh, late = state.quantile([0.1, 0.9])
        self.state = ((state - state.mean()) / (late - fresh)).fillna(0).to_numpy()
        self.rates = blank.kind == "ratings"
        self.taste, self.merit, self.points_a_unit = self._for_ratings() if self.rates else self._for_pairs()
        self.from_models = self._merit_from_models()

    def _for_pairs(self) -> tuple[float, float, float]:
        """The weights of style and merit that give the team's taste and agreement on these very pairs."""
        gap, team = self.gap, self.team
        gaps = np.quantile(gap, (np.arange(400) + 0.5) / 400)[:, None]
        merits = special.ndtri((np.arange(25) + 0.5) / 25)
        noise = np.sqrt(1 + OWN_HABITS**2 * (1 + gaps**2))

        def misfit(weights: np.ndarray) -> list[float]:
            lean = special.ndtr((weights[0] * gaps + weights[1] * merits) / noise) - 0.5
            taste = np.mean(gaps * lean) / max(np.mean(gaps**2), 1e-9)
            return [taste - team.taste, 0.5 + 2 * np.mean(lean**2) - team.agreement]

        taste, merit = optimize.least_squares(misfit, [0.0, 1.0], bounds=([-3, 0.05], [3, 5])).x
        density = stats.norm.pdf(taste * gap, scale=np.sqrt(1 + merit**2 + OWN_HABITS**2 * (1 + gap**2)))
        return taste, merit, 100 * max(1 - team.ties, 0.1) * np.average(density, weights=gap**2 + 1e-12)

    def _for_ratings(self) -> tuple[float, float, float]:
        variance, shared = self.blank.tested["first"].var(), np.clip(self.team.correlation, 0.01, 0.95)
        noise = np.sqrt(variance * (1 - shared))
        merit = np.sqrt(max(shared * variance - self.team.taste**2 * self.gap.var(), 1e-4))
        return self.team.taste / noise, merit / noise, 100 * noise

    def _merit_from_models(self) -> np.ndarray:
        """What the log's model names predict of each pair, in SDs of merit. The audit will use them too."""
        judgments = self.blank.tested
        sides = judgments.columns.intersection(["model_first", "model_second"])
        if sides.empty:
            return np.zeros(len(judgments))
        model, names = pd.factorize(pd.concat([judgments[side] for side in sides]), use_na_sentinel=False)
        sign = np.repeat([1.0 if side == "model_first" else -1.0 for side in sides], len(judgments))
        terms = sparse.csr_array((sign, (np.tile(np.arange(len(judgments)), len(sides)), model)))
        rest = judgments["first"].to_numpy() - self.team.taste * self.gap
        rest = rest - rest.mean()
        lean = terms @ lsqr(terms, rest, damp=1.0)[0]
        beyond_chance = max(lean.var() - len(names) * rest.var() / len(rest), 0)
        share = min(beyond_chance / max(self.team.correlation * rest.var(), 1e-9), MOST_MERIT_FROM_MODELS)
        return np.sqrt(share) * lean / max(lean.std(), 1e-9)

    def judge(self, shift: float, rng: np.random.Generator) -> Log:
        judgments, count = self.blank.tested, len(self.gap)
        rater, item, side = (judgments[name].to_numpy() for name in ("rater", "item", "side"))
        own_taste, own_side, own_shift = rng.normal(size=(3, rater.max() + 1))
        own_shift -= own_shift.mean()
        moved = shift / self.points_a_unit * (1 + OWN_SHIFT * own_shift[rater]) * self.state
        lean = self.gap * (self.taste + OWN_HABITS * own_taste[rater] + moved)
        lean += OWN_HABITS * own_side[rater] * side
        merit = self.from_models + np.sqrt(1 - self.from_models.var()) * rng.normal(size=item.max() + 1)[item]
        if "gold" in judgments and not self.rates:
            for_first = judgments["gold"].map({"a": 1.0, "b": -1.0, "tie": 0.0}).to_numpy(dtype=float) * side
            merit = np.where(np.isnan(for_first), merit, for_first * np.abs(merit))
        lean += self.merit * merit + rng.normal(size=count)
        if self.rates:
            answers = {"first": judgments["first"].mean() + lean * self.points_a_unit / 100}
        else:
            first = np.where(rng.random(count) < self.team.ties, 0.5, lean > 0)
            for_a = np.where(side > 0, first, 1 - first)
            choice = pd.array(["b", "tie", "a"], dtype="str").take((2 * for_a).astype(int))
            answers = {"first": first, "choice": choice}
        return replace(self.blank.with_answers(judgments.assign(**answers)), whole=None)
