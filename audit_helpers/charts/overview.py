"""Counts of what the log holds."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.log.log import Log


def choices(log: Log) -> Any:
    """How often each choice, or each rating, was given.

    Parameters
    ----------
    log : Log

    Returns
    -------
    altair.Chart

    Examples
    --------
    >>> ah.charts.choices(log).data["choice"].tolist()
    ['First response (a)', 'Tie', 'Second response (b)']
    """
    if log.kind == "ratings":
        ratings = log.judgments["rating"]
        title = f"The mean rating is {ratings.mean():.3g}"
        return theme.finish(log, _histogram(ratings, "Rating", "Judgments"), title, "", height=120)
    names = {"a": "First response (a)", "tie": "Tie", "b": "Second response (b)"}
    counts = log.describe()["choices"]
    table = pd.DataFrame({"choice": names.values(), "judgments": [counts[name] for name in names]})
    chart = (
        alt.Chart(table)
        .mark_bar(color=theme.GREY)
        .encode(
            y=alt.Y("choice:N", sort=None, title=None),
            x=alt.X("judgments:Q", title="Judgments"),
            tooltip=["choice", "judgments"],
        )
    )
    a, tie, b = table["judgments"] / len(log.judgments)
    title = f"Raters chose the first response in {a:.0%} of judgments, the second in {b:.0%}, and a tie in {tie:.0%}"
    return theme.finish(log, chart, title, "", height=78, width=470)


def _histogram(values: pd.Series, axis: str, counted: str) -> alt.Chart:
    counts, edges = np.histogram(values, bins=min(30, values.nunique()))
    table = pd.DataFrame({"from": edges[:-1], "to": edges[1:], "count": counts}).round(2)
    return (
        alt.Chart(table)
        .mark_bar(color=theme.GREY, stroke="white", strokeWidth=0.5)
        .encode(
            x=alt.X("from:Q", title=axis),
            x2="to:Q",
            y=alt.Y("count:Q", title=counted),
            y2=alt.datum(0),
            tooltip=["from", "to", "count"],
        )
    )


def sessions(log: Log) -> Any:
    """How long the sessions are.

    Parameters
    ----------
    log : Log

    Returns
    -------
    altair.Chart or None
        None if the log has no sessions, or all are much the same.

    Examples
    --------
    >>> int(ah.charts.sessions(log).data["count"].sum()) == log.describe()["sessions"]
    True
    """
    state = log.session_state
    if state is None or log.judgments[state].isna().all():
        return None
    unit = "minutes" if state == "minutes" else "judgments"
    length = log.judgments.groupby("session")[state].max() + (state == "position")
    if length.nunique() < 3:
        return None
    title = f"Half of all sessions last {length.median():.0f} {unit} or less; the longest, {length.max():.0f}"
    return theme.finish(
        log, _histogram(length, f"Length of the session ({unit})", "Sessions"), title, "", height=150
    )


def score_distribution(log: Log) -> Any:
    if not log.built_in_score or log.tested.empty:
        return None
    items = log.tested.drop_duplicates("item")
    ends = ("first", "second") if log.kind == "pairs" else ("first",)
    scores, emotional = (
        pd.concat([items[f"{name}_{end}"] for end in ends]) for name in ("authenticity", "emotional")
    )
    title = f"{emotional.mean():.0%} of responses hold emotional content"
    return theme.finish(log, _histogram(scores, "Authenticity score", "Responses"), title, "", height=150)
