"""Turn the history's rows back into a log, so that the audit's own estimator can test them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from audit_helpers.design.panel import LATER_SESSIONS
from audit_helpers.log.items import SHARE_FOR_A
from audit_helpers.log.log import Log
from audit_helpers.log.sessions import measure_states
from audit_helpers.log.tables import Tables
from audit_helpers.reading import Reading
from audit_helpers.reading.result import OWN
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.settings import Settings
from audit_helpers.tools.monitor.rows import NOT_GIVEN, ends_of

_MODELS = ["model_first", "model_second"]


def with_states(rows: pd.DataFrame, earlier_looks: np.ndarray, session_gap: float) -> pd.DataFrame:
    """Kept rows as a log's judgments. `earlier_looks` is how many each row's rater had had before these."""
    judgments = rows.astype(dict.fromkeys(rows.select_dtypes("float32"), float)).drop(columns="session")
    if (rows["session"] != NOT_GIVEN).any():
        judgments["declared_session"] = np.unique(rows["session"], return_inverse=True)[1]
    for name in ("rater", "item"):
        judgments[name] = np.unique(rows[name], return_inverse=True)[1]
    states = measure_states(judgments, session_gap)
    # With one session a rater, career and position rise together however long the career already was.
    if "career" in states and (states["career"] > states["position"]).mean() >= LATER_SESSIONS:
        states["career"] = states["career"] + earlier_looks
    return pd.concat([judgments, states], axis=1)


def as_log(
    judgments: pd.DataFrame,
    groups: pd.DataFrame,
    settings: Settings,
    styles: Mapping[str, Style],
    sides_recorded: bool,
) -> Log:
    """`groups` are in the log's `by` setting, under the names that the history's rows give them."""
    judgments = _with_models(_as_ratings(judgments) if "rating" in judgments else _as_pairs(judgments))
    reasons = ["identical or empty responses", ""]
    judgments = judgments.assign(
        left_out=pd.Categorical.from_codes(judgments["tested"].astype(int), reasons),
        repeat=judgments.duplicated(["dimension", "rater", "item"]),
    )
    if "skipped_before" in judgments:
        judgments["skipped_before"] = judgments["skipped_before"] == 1
    return Log(
        tables=Tables(judgments),
        dimension=str(judgments["dimension"].iloc[0]),
        settings=replace(settings, by=tuple(groups)),
        pairs=pd.DataFrame(),
        reading=Reading.of(judgments.iloc[:0], sides_recorded),
        styles={
            name: style
            for name, style in styles.items()
            if name in (*STYLES, settings.style) or f"{name}_first" in judgments
        },
        given=groups.astype(str).add_prefix(OWN),
    )


def _as_pairs(judgments: pd.DataFrame) -> pd.DataFrame:
    for_a = np.sign((judgments["first"] - 0.5) * judgments["side"]).astype(int)
    judgments = judgments.assign(choice=pd.Categorical.from_codes(for_a + 1, ["b", "tie", "a"]))
    if "gold" in judgments:
        judgments["gold"] = judgments["gold"].map({share: side for side, share in SHARE_FOR_A.items()})
    return judgments


def _as_ratings(judgments: pd.DataFrame) -> pd.DataFrame:
    """A rated response is compared with the mean response of these rows, whichever deliveries brought them."""
    rivals = {}
    for name in ends_of(judgments, "first"):
        own = judgments[f"{name}_first"]
        rivals[f"{name}_second"] = own if name in ("emotional", "covered", "model") else own.mean()
    return judgments.assign(**rivals, place=judgments["first"])


def _with_models(judgments: pd.DataFrame) -> pd.DataFrame:
    """The history does not know their names."""
    hashes = judgments[_MODELS].to_numpy()
    if (hashes == NOT_GIVEN).all():
        return judgments.drop(columns=_MODELS)
    distinct, codes = np.unique(hashes, return_inverse=True)
    names = np.array(["" if known == NOT_GIVEN else f"model {at + 1}" for at, known in enumerate(distinct)])
    first, second = names[codes.reshape(hashes.shape)].T
    return judgments.assign(model_first=first, model_second=second)
