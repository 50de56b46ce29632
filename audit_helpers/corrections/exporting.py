"""Corrected labels as the tables that `rater-audit correct` writes."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.corrections.labels import Labels
from audit_helpers.errors import InputError
from audit_helpers.measuring.items import SHARE_FOR_A
from audit_helpers.measuring.log import Log
from audit_helpers.settings import PLAIN_COLUMNS


def corrected_table(
    plain: pd.DataFrame, corrected: Iterable[tuple[Log, Labels]], withheld: Collection[str] = ()
) -> pd.DataFrame:
    """The plain columns but those `withheld`, plus `weight` and `p_a`. `plain` is the reading behind the logs."""
    table = plain[[name for name in (*PLAIN_COLUMNS, "grade") if name in plain and name not in withheld]]
    table = table.assign(weight=1.0, p_a=plain["choice"].map(SHARE_FOR_A).astype(float))
    for log, labels in corrected:
        rows = log.tested.index
        table.loc[rows, "weight"] = labels.weight.round(6)
        table.loc[rows, "p_a"] = np.where(log.tested["side"] > 0, labels.first, 1 - labels.first).round(6)
    if "time" in plain and "utc_offset" in plain and plain["utc_offset"].fillna(0).any():
        table["time"] = _local_times(plain["time"], plain["utc_offset"].fillna(0))
    return table


def _local_times(time: pd.Series, utc_offset: pd.Series) -> pd.Series:
    """As ISO 8601 text, since one column of timestamps cannot hold several zones and the hour is a state."""
    local = time.dt.tz_localize(None) + pd.to_timedelta(utc_offset, unit="min")
    zones = {
        offset: "{}{:02}:{:02}".format("-" if offset < 0 else "+", *divmod(round(abs(offset)), 60))
        for offset in utc_offset.unique()
    }
    return local.dt.strftime("%Y-%m-%dT%H:%M:%S.%f").str.removesuffix(".000000") + utc_offset.map(zones)


@dataclass(frozen=True, eq=False)
class TrlPairs:
    pairs: pd.DataFrame
    """prompt, chosen, rejected."""
    left_out: dict[str, int]
    """Judgments that cannot be a pair, by reason."""
    dropped: int
    repeated: int
    swapped: int


def require_texts(log: Log) -> None:
    if "pair_key" not in log.judgments:
        raise InputError(
            "--format trl needs the responses' texts, and this log has none. Name them with "
            "--map response_a=COLUMN --map response_b=COLUMN, or use --format table."
        )


def trl_pairs(table: pd.DataFrame, log: Log, push: np.ndarray) -> TrlPairs:
    """The log's dimension of a `corrected_table`, resampled so that it needs no weights or soft labels.

    Each judgment appears `weight` times on average, with `a` chosen in a share `p_a` of them.
    `push` has a value for each of `log.tested`, and only orders the draws.
    """
    require_texts(log)
    rows = table.loc[log.judgments.index]
    reason = log.judgments["left_out"].astype(str)
    blank = (rows["response_a"].fillna("") == "") | (rows["response_b"].fillna("") == "")
    reason = reason.mask(blank & (reason == ""), "an empty response").mask(rows["choice"] == "tie", "a tie")
    rows = rows[reason == ""]
    if rows.empty:
        raise InputError(
            f"No judgment of {log.dimension} prefers one of two different texts, so --format trl has nothing "
            "to write. Use --format table."
        )
    chose_a = (rows["choice"] == "a").to_numpy()
    with_push = (pd.Series(push, log.tested.index) * (2 * log.tested["first"] - 1))[rows.index].to_numpy()
    rng = np.random.default_rng(log.settings.seed)
    copies = _draw_counts(rows["weight"].to_numpy(), with_push, rng)
    swap = _draw_counts(np.abs(rows["p_a"].to_numpy() - chose_a), with_push, rng) > 0
    pairs = pd.DataFrame(
        {
            "prompt": rows["prompt"].fillna("") if "prompt" in rows else "",
            "chosen": rows["response_a"].where(chose_a != swap, rows["response_b"]),
            "rejected": rows["response_b"].where(chose_a != swap, rows["response_a"]),
        }
    )
    return TrlPairs(
        pairs.iloc[np.repeat(np.arange(len(pairs)), copies)].reset_index(drop=True),
        {str(why): int(count) for why, count in reason[reason != ""].value_counts().items()},
        dropped=int((copies == 0).sum()),
        repeated=int((copies - 1).clip(min=0).sum()),
        swapped=int(swap.sum()),
    )


def _draw_counts(expected: np.ndarray, along: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Round each number up or down at random, keeping its mean. Systematic sampling in the order of `along`
    makes the rounding errors of like judgments cancel, where separate draws would add noise."""
    whole, order = np.floor(expected).astype(int), np.argsort(along, kind="stable")
    passed = np.floor(np.cumsum((expected - whole)[order]) + rng.random()).astype(int)
    whole[order] += np.diff(passed, prepend=0)
    return whole
