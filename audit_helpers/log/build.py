"""Turn a reading whose texts have been scored into a log."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from audit_helpers.log.items import orient_items
from audit_helpers.log.log import Log, with_states
from audit_helpers.log.own_scores import with_own_scores
from audit_helpers.log.sentinels import NO_KEY, read_key, sentinel_columns
from audit_helpers.log.states import STATE_MEASURES
from audit_helpers.reading import Reading
from audit_helpers.reading.result import OWN
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.settings import Settings, require_one_of

FAR_OUT_GAP = 8
_CARRIED = (
    *("choice", "grade", "rating", "dimension", "time", "utc_offset", "order", "duration", "gold"),
    *("team", "language", "group", "prompt_key", "prompt_length", "rationale_words", "skipped_before"),
    *STATE_MEASURES,
    *(f"{measure}_group" for measure in STATE_MEASURES),
)
_NOT_A_MARK = ("", "0", "false", "no")


def build_log(
    reading: Reading, pairs: pd.DataFrame, settings: Settings, styles: Mapping[str, Style] = STYLES
) -> Log:
    """From a reading whose texts went through a `TextMeasurer`, and that measurer's sample of `pairs`."""
    reading, styles = with_own_scores(reading, styles, settings)
    key = read_key(settings.sentinel_key) if settings.sentinel_key else None
    if key and key.style not in styles:  # Sentinels need no score.
        styles = {**styles, key.style: Style.named(key.style)}
    require_one_of(settings.style, styles, "style")
    plain = reading.judgments
    raters, rater_ids = pd.factorize(plain["rater"], sort=True)
    carried = plain[[name for name in _CARRIED if name in plain]]
    judgments = pd.concat([carried, orient_items(plain, styles)], axis=1).assign(rater=raters)
    if "item" in plain:
        judgments["item_name"] = plain["item"]
    if "session" in plain:
        judgments["declared_session"] = _in_natural_order(plain["session"])
    own_scores = [name for name in styles if f"{name}_a" in plain]
    notes = reading.notes + blank_far_out_values(judgments, [*own_scores, "custom"])
    if "place" in plain:
        _compare_with_the_mean(judgments)
    judgments = with_states(judgments, settings.session_gap)
    judgments["repeat"] = _is_repeat(judgments)
    if sentinels := sentinel_columns(judgments, key):
        judgments = judgments.assign(**sentinels)
        reading = reading if key else replace(reading, warnings=(*reading.warnings, NO_KEY))
    marks = plain["simulated"].dropna().unique() if "simulated" in plain else []
    given = [name for name in plain if name.startswith(OWN) or name in ("file", "row", "attention_check")]
    log = Log(
        every_dimension=judgments,
        dimension=reading.primary,
        settings=settings,
        pairs=pairs,
        reading=replace(reading, judgments=plain.iloc[:0].copy(), notes=notes),
        simulated="\n".join(sorted(str(mark) for mark in marks if str(mark).lower() not in _NOT_A_MARK)),
        rater_ids=tuple(rater_ids),
        styles=styles,
        given=plain[given],
        sentinel_key=key,
    )
    for name in settings.by:
        log.column(name)  # A mistyped one is refused now, and not when the report is half made.
    return log


def _is_repeat(judgments: pd.DataFrame) -> pd.Series:
    look = ["dimension", "rater", "item"]
    recurring = judgments[judgments.duplicated(look, keep=False)]
    in_order = recurring.sort_values([name for name in ("career", "side", "first") if name in judgments])
    return in_order.duplicated(look).reindex(judgments.index, fill_value=False)


def _compare_with_the_mean(judgments: pd.DataFrame) -> None:
    """A rated response has no rival, so the mean response stands in for one."""
    for name in judgments.select_dtypes("float").columns:
        if name.endswith("_first") and name not in ("emotional_first", "covered_first"):
            judgments[name.removesuffix("first") + "second"] = judgments[name].mean()


def blank_far_out_values(judgments: pd.DataFrame, own_scores: list[str]) -> tuple[str, ...]:
    """Outliers, such as 99 for "no answer", would flatten a slope and turn a real effect into a refutation."""
    far_out = {}
    for name in judgments.columns.intersection(STATE_MEASURES):
        low, high = judgments[name].quantile([0.1, 0.9])
        far_out[name] = ([name], ~judgments[name].between(2 * low - high, 2 * high - low) & (high > low))
    for name in own_scores:
        if f"{name}_first" in judgments:
            first, second = judgments[f"{name}_first"], judgments[f"{name}_second"]
            gap = (first - (first.median() if "rating" in judgments else second)).abs()
            far_out[name] = ([first.name, second.name], gap > FAR_OUT_GAP * gap[gap > 0].quantile(0.9))
    notes = []
    for name, (columns, far) in far_out.items():
        if count := int((far & judgments[columns[0]].notna()).sum()):
            judgments.loc[far, columns] = np.nan
            notes.append(
                f"In {count / len(judgments):.1%} of judgments, {name} is far outside the rest, "
                "and the tests take it as missing."
            )
    return tuple(notes)


def _in_natural_order(names: pd.Series) -> np.ndarray:
    """Numbered so that s2 comes before s10."""
    codes, distinct = pd.factorize(names.fillna(""))
    padded = pd.Series(distinct).str.replace(r"\d+", lambda digits: digits[0].zfill(20), regex=True)
    return padded.rank(method="first").to_numpy()[codes]
