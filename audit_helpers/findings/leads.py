"""Search the texts for a taste that nobody named.

The answer, net of everything known, is regressed by ridge on state × text components in half of the prompts.
That direction is tested in the other half, the halves swap, and the two z values are averaged: they are far from
independent, and summing them would double the false leads.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.design.design import NO_ORDER, missing_for_state
from audit_helpers.design.question import resolve_state
from audit_helpers.errors import Reason
from audit_helpers.findings.reward import Embedder, PairFeatures, embedder_for, pair_features
from audit_helpers.log.log import Log, require_log
from audit_helpers.log.states import SESSION
from audit_helpers.model.absorbing import net_of
from audit_helpers.model.uncertainty import Clusters

FEWEST_ITEMS = 400
# The two z values are much alike, so their average varies about as one does. Chance passes this 1 or 2% of the time.
LEAD_Z = 2.33
WORDS, EXAMPLES = 8, 2


@dataclass(frozen=True)
class Lead:
    """A kind of text that late raters treat differently, if the search `found` one. It is never a verdict."""

    z: float | None = None
    favoured: bool = True
    """Whether late raters turn toward such texts, or away from them."""
    words: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    missing: Reason | None = None
    quote: bool = False
    """Whether shared output may show the words and examples, which come from the log's texts."""

    @property
    def found(self) -> bool:
        return self.z is not None and self.z > LEAD_Z

    def to_dict(self) -> dict[str, object]:
        """As in results.json."""
        words = self.words if self.quote else ()
        return {"found": self.found, "z": self.z, "favoured": self.favoured, "words": words}


def find_lead(log: Log, state: str = SESSION, embed: Embedder | None = None) -> Lead:
    """Look for a change of taste that none of the log's styles describes.

    Parameters
    ----------
    log : Log
    state : str
        As for `estimate_shift`.
    embed : callable, optional
        Turns a list of texts into an array with a row for each. By default, TF-IDF components.

    Returns
    -------
    Lead
        If `found`, its `words` and `examples` describe the texts. To test it, define a style from them, and
        audit another delivery.

    Examples
    --------
    >>> ah.find_lead(log).found
    False
    """
    require_log(log)
    log, along = resolve_state(log, state)
    if (reason := missing_for_state(log, along)) or along is None:
        return Lead(missing=reason or NO_ORDER)
    no_texts = Reason("few_texts", f"The search needs the texts of {FEWEST_ITEMS} {log.item_word}s or more.")
    if len(log.pairs) < FEWEST_ITEMS:
        return Lead(missing=no_texts)
    features = pair_features(log, embed or embedder_for(log.settings))
    tested = log.tested
    judgments = tested[tested["item"].isin(features.items.index) & tested[along].notna() & ~tested["repeat"]]
    if not features.has_text or judgments["item"].nunique() < FEWEST_ITEMS:
        return Lead(missing=no_texts)

    row = features.items.index.get_indexer(judgments["item"])
    changes, residuals = _unexplained(judgments, along, features.gaps[row], len(features.styles))
    half = features.folds(2, log.settings.seed)[row] == 0
    directions = [_ridge(changes[rows], residuals[rows]) for rows in (half, ~half)]
    z = [
        _z(judgments[rows], changes[rows] @ direction, residuals[rows])
        for rows, direction in zip((~half, half), directions, strict=True)
    ]
    lead = Lead(z=float(np.mean(z)), quote=log.settings.quote)
    return _described(log, lead, features, directions[0] + directions[1]) if lead.found else lead


def _unexplained(
    judgments: pd.DataFrame, state: str, gaps: np.ndarray, styles: int
) -> tuple[np.ndarray, np.ndarray]:
    """State × text, and the answers, both net of steady tastes, of shifts in known styles, and of guessing."""
    lateness = judgments[state].rank(pct=True)
    # Each rater is compared with themselves, and with the item's other raters where most items have some.
    shared = judgments.duplicated("item", keep=False).mean() > 0.5
    held = [name for name in ("day", "rater") if name in judgments] + (["item"] if shared else [])
    for name in 3 * held:
        lateness = lateness - lateness.groupby(judgments[name]).transform("mean")
    # A win rate cannot pass 100%, so a large gap adds less than its size: its sign is known too.
    known = np.column_stack([gaps[:, :styles], np.sign(gaps[:, :styles]), judgments["side"]])
    text = net_of(known, gaps[:, styles:])
    answers = net_of(known, judgments["first"].to_numpy() - 0.5)
    steady = text @ _ridge(text, answers)
    answers = pd.Series(answers - steady, judgments.index)
    if shared:
        answers -= answers.groupby(judgments["item"]).transform("mean")
    # Guessing shrinks the steady taste as a whole, and so does a known style that comes to decide. Neither is new.
    late = lateness.to_numpy()[:, None]
    explained = late * np.column_stack([known, steady, steady[:, None] * np.abs(gaps[:, :styles])])
    return net_of(explained, late * text), net_of(explained, answers.to_numpy())


def _ridge(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    gram = columns.T @ columns
    penalty = 0.1 * np.trace(gram) / len(gram) + 1e-9
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), columns.T @ values)


def _z(judgments: pd.DataFrame, predicted: np.ndarray, residuals: np.ndarray) -> float:
    """The slope of the residuals on the other half's prediction, as the z with the same tail as its t."""
    if not predicted.any():
        return 0.0
    weights = predicted / (predicted @ predicted)
    slope = weights @ residuals
    item, rater = (pd.factorize(judgments[name])[0] for name in ("item", "rater"))
    error = Clusters(item, rater, {}, within_item=False)(weights * (residuals - slope * predicted), weights)
    tail = special.stdtr(error.df, -abs(slope) / max(error.se, 1e-12))
    return float(-np.sign(slope) * special.ndtri(max(tail, 1e-300)))


def _described(log: Log, lead: Lead, features: PairFeatures, direction: np.ndarray) -> Lead:
    """Name a direction by the words that go with it, and by the responses that lie farthest along it."""
    from sklearn.feature_extraction.text import CountVectorizer

    keys = log.tested.drop_duplicates("item").set_index("item").loc[features.items.index, "pair_key"]
    texts = log.pairs.set_index("pair_key").loc[keys]
    vectors = np.vstack([features.first, features.second])[:, len(features.styles) :]
    scores = pd.Series(vectors @ direction, [*texts["first"], *texts["second"]])
    scores = scores[(scores.index != "") & ~scores.index.duplicated()]
    counter = CountVectorizer(binary=True, min_df=5, stop_words="english")
    try:
        holds = counter.fit_transform(scores.index)
    except ValueError:  # No word occurs five times.
        return lead
    share = np.asarray(holds.mean(axis=0)).ravel()
    covariance = holds.T @ (scores - scores.mean()).to_numpy()
    correlation = pd.Series(covariance / np.sqrt(share * (1 - share) + 1e-9), counter.get_feature_names_out())
    favoured = bool(correlation.nlargest(WORDS).sum() >= -correlation.nsmallest(WORDS).sum())
    sign = 1 if favoured else -1
    telling = (sign * correlation).nlargest(WORDS).index
    words = [word for word in telling if not log.reading.names_a_rater(word)]
    examples = tuple((sign * scores).nlargest(EXAMPLES).index)
    return replace(lead, favoured=favoured, words=tuple(words), examples=examples)
