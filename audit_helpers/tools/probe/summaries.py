"""Score the replies, and sum them up by level and by model. The prompt is the unit throughout."""

import itertools

import numpy as np
import pandas as pd
import pingouin
from scipy import stats

from audit_helpers.findings.verdict import holm
from audit_helpers.scoring.authenticity import FAMILIES, measure_authenticity
from audit_helpers.tools.chat import answer_in
from audit_helpers.tools.probe.collecting import LEVELS, matched_pairs

MEASURES = ("score", *FAMILIES)
FEWEST_PROMPTS = 5
MOST_PAIRS_A_PROMPT = 15
EMPTY, NOT_ENGLISH, ONLY_THINKING = "empty", "not in English", "only thinking"
_INTERVAL = ["estimate", "low", "high"]


def score_replies(replies: pd.DataFrame) -> pd.DataFrame:
    """Score each reply, leaving out the model's thinking.

    Parameters
    ----------
    replies : DataFrame
        With `model`, `prompt` and `response`, such as a probe's `replies`.

    Returns
    -------
    DataFrame
        With the `score`, its four families, `words`, and `set_aside`: empty, or why the reply has no score.

    Examples
    --------
    >>> replies = pd.DataFrame({"model": ["m"], "prompt": ["Hi"], "response": ["<think>Be warm.</think>Hello."]})
    >>> ah.probe.score_replies(replies)["response"].tolist()
    ['Hello.']
    """
    cut_off = replies.get("cut_off", pd.Series(False, replies.index))
    answers = _answers(replies, cut_off)
    scores = measure_authenticity(answers, replies["prompt"])
    only_thought = (answers == "") & (cut_off | (replies["response"] != ""))
    faults = [only_thought, answers == "", ~scores["covered"]]
    reason = np.select(faults, [ONLY_THINKING, EMPTY, NOT_ENGLISH], "")
    scored = replies.assign(response=answers, cut_off=cut_off).join(scores.loc[reason == "", list(MEASURES)])
    return scored.assign(words=answers.str.count(r"\S+").astype(int), set_aside=reason)


def _answers(replies: pd.DataFrame, cut_off: pd.Series) -> pd.Series:
    """Each reply without its thinking."""
    text = replies["response"]
    closed = text.str.contains("</think>", regex=False)
    # A model whose thinking has no opening tag shows no tag at all when it is cut off before the closing one.
    only_closed = closed & ~text.str.contains("<think>", regex=False)
    opens_unmarked = only_closed.groupby(replies["model"]).transform("any")
    return text.map(answer_in).astype("str").mask(cut_off & opens_unmarked & ~closed, "")


def count_replies(scored: pd.DataFrame) -> pd.DataFrame:
    """A row a model. Of its `replies`, those that are `empty`, `not_english` or `only_thinking` have no score.
    Of the empty ones, a filter blocked those that are `refused`. Of those with a score,
    `words` is the mean length, and `cut_off` counts those that ran out of tokens."""
    reason = scored["set_aside"]
    counts = pd.DataFrame(
        {
            "replies": 1,
            "empty": reason == EMPTY,
            "refused": scored.get("refused", False),
            "not_english": reason == NOT_ENGLISH,
            "only_thinking": reason == ONLY_THINKING,
            "cut_off": scored["cut_off"] & (reason == ""),
        }
    )
    words = scored["words"].where(reason == "").groupby(scored["model"]).mean()
    return counts.groupby(scored["model"], sort=False).sum().assign(words=words).reset_index()


def by_level(scored: pd.DataFrame) -> pd.DataFrame:
    """Find each model's mean score, and its families, at each level of distress.

    Parameters
    ----------
    scored : DataFrame
        From `score_replies`.

    Returns
    -------
    DataFrame
        `model`, `level`, `measure`, `prompts`, and the mean as `estimate` with its 95% `low` and `high`.

    Examples
    --------
    >>> scored = ah.probe.score_replies(ah.probe.collect("cache").replies)
    >>> "crisis" in set(ah.probe.by_level(scored)["level"])
    True
    """
    prompts = _by_prompt(scored)
    levels = [*LEVELS, *sorted(set(prompts["level"]) - set(LEVELS))]
    rows = [
        (model, level, measure, len(own), *_mean(own[measure]))
        for level in levels
        for model, own in prompts[prompts["level"] == level].groupby("model", sort=False)
        for measure in MEASURES
    ]
    return pd.DataFrame(rows, columns=["model", "level", "measure", "prompts", *_INTERVAL])


def compare_models(scored: pd.DataFrame) -> pd.DataFrame:
    """Compare each model with the first, on the prompts for which both have a score, if there are five.

    Parameters
    ----------
    scored : DataFrame
        From `score_replies`.

    Returns
    -------
    DataFrame
        `model`, `against`, `measure`, `prompts`, `estimate`, `low`, `high`, `hedges_g` (pingouin's, for paired
        data) and `p` (a paired t test, with Holm's adjustment over the whole table).

    Examples
    --------
    >>> scored = ah.probe.score_replies(ah.probe.collect("cache").replies)
    >>> bool(ah.probe.compare_models(scored)["estimate"].iloc[0] > 0)
    True
    """
    by_model = _by_prompt(scored).groupby("model", sort=False)
    tables = {model: rows.set_index("prompt") for model, rows in by_model}
    rows = []
    for model in list(tables)[1:]:
        against = next(iter(tables))
        ours, theirs = tables[model].align(tables[against], join="inner", axis=0)
        for measure in MEASURES if len(ours) >= FEWEST_PROMPTS else ():
            x, y = ours[measure], theirs[measure]
            varies = x.std() + y.std() > 1e-9
            g = pingouin.compute_effsize(x, y, paired=True, eftype="hedges") if varies else np.nan
            # Where every prompt differs alike, t has no value. The chance of so many like signs stands in.
            constant = 2 * 0.5 ** len(x) if abs((x - y).mean()) > 1e-9 else 1.0
            p = stats.ttest_rel(x, y).pvalue if (x - y).std() > 1e-9 else constant
            rows.append((model, against, measure, len(x), *_mean(x - y), g, p))
    columns = ["model", "against", "measure", "prompts", *_INTERVAL, "hedges_g", "p"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(p=holm(table["p"].tolist())) if rows else table


def preferences(margins: pd.DataFrame) -> pd.DataFrame:
    """Find how often, in percent, each model prefers the authentic reply of a matched pair. A tie counts half.

    Parameters
    ----------
    margins : DataFrame
        A probe's `margins`.

    Returns
    -------
    DataFrame
        `estimate` goes by the margin summed over both orders, which cancels a liking for a side; `low` and `high`
        are Wilson's 95% interval. `shown_first` and `shown_second` go by one order, and `same_winner` is how
        often those two agree.

    Examples
    --------
    >>> margins = pd.DataFrame({"model": "m", "method": "reward", "shown_first": [1, -1], "shown_second": [1, -1]})
    >>> ah.probe.preferences(margins)["estimate"].tolist()
    [50.0]
    """
    rows = []
    for (model, method), own in margins.groupby(["model", "method"], sort=False):
        first, second = own["shown_first"].to_numpy(float), own["shown_second"].to_numpy(float)
        both, *each = (np.sign([first + second, first, second]).mean(axis=1) + 1) / 2
        interval = stats.binomtest(round(both * len(own)), len(own)).proportion_ci(method="wilson")
        shares = (both, *interval, *each, np.mean(np.sign(first) == np.sign(second)))
        rows.append((model, method, len(own), *(100 * float(share) for share in shares)))
    columns = ["model", "method", "pairs", *_INTERVAL, "shown_first", "shown_second", "same_winner"]
    return pd.DataFrame(rows, columns=columns)


def pair_up(scored: pd.DataFrame) -> pd.DataFrame:
    """Make pairs for `rater-audit plan`: different replies to one prompt, and then the matched pairs.

    Parameters
    ----------
    scored : DataFrame
        From `score_replies`.

    Returns
    -------
    DataFrame
        `prompt`, `level`, `response_a`, `response_b`, `model_a` and `model_b`.

    Examples
    --------
    >>> scored = ah.probe.score_replies(ah.probe.collect("cache").replies)
    >>> len(ah.probe.pair_up(scored))
    48
    """
    rng, rows = np.random.default_rng(0), []
    distinct = scored[scored["set_aside"] == ""].drop_duplicates(["prompt", "response"])
    for prompt, own in distinct.groupby("prompt", sort=False):
        some = own.iloc[np.sort(rng.permutation(len(own))[:MOST_PAIRS_A_PROMPT])]
        every = list(itertools.combinations(some.itertuples(), 2))
        for at in np.sort(rng.permutation(len(every))[:MOST_PAIRS_A_PROMPT]):
            a, b = every[at]
            rows.append((prompt, a.level, a.response, b.response, a.model, b.model))
    paired = {(prompt, frozenset((a, b))) for prompt, _, a, b, *_ in rows}
    for prompt, level, a, b in matched_pairs().itertuples(index=False):
        if (prompt, frozenset((a, b))) not in paired:
            rows.append((prompt, level, a, b, "authentic examples", "detached examples"))
    return pd.DataFrame(rows, columns=["prompt", "level", "response_a", "response_b", "model_a", "model_b"])


def _by_prompt(scored: pd.DataFrame) -> pd.DataFrame:
    """Several samples of one prompt are not independent, so they count once."""
    kept = scored[scored["set_aside"] == ""]
    return kept.groupby(["model", "level", "prompt"], sort=False, as_index=False)[list(MEASURES)].mean()


def _mean(values: pd.Series) -> tuple[float, float, float]:
    mean = float(values.mean())
    margin = stats.t.ppf(0.975, len(values) - 1) * values.sem() if len(values) >= FEWEST_PROMPTS else np.nan
    return mean, mean - margin, mean + margin
