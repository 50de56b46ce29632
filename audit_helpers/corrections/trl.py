"""Corrected choices as the prompt, chosen and rejected that TRL's trainers read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.log import Log


@dataclass(frozen=True, eq=False)
class TrlPairs:
    pairs: pd.DataFrame
    """prompt, chosen, rejected, and any columns that were asked for."""
    left_out: dict[str, int]
    """Judgments that cannot be a pair, by reason."""
    dropped: int
    repeated: int
    swapped: int
    without_prompt: int = 0
    """Written pairs whose prompt is empty."""


def require_texts(log: Log) -> None:
    if log.kind == "ratings":
        raise InputError(
            "--format trl writes a chosen and a rejected response, and this log rates one response at a time.",
            "Use --format table, which gives each rating its corrected value or weight.",
        )
    if "pair_key" not in log.judgments:
        raise InputError(
            "--format trl needs the responses' texts, and this log has none.",
            "Name them with --map response_a=COLUMN --map response_b=COLUMN, or use --format table.",
        )


def trl_pairs(table: pd.DataFrame, log: Log, bias: np.ndarray, extra: pd.DataFrame | None = None) -> TrlPairs:
    """The log's dimension of a `corrected_table`, resampled so that it needs no weights or soft labels.

    Each judgment appears `weight` times on average, with `a` chosen in a share `p_a` of them. `bias` has a
    value for each of `log.tested`, and only orders the draws. `extra` has more columns for each row of `table`.
    """
    require_texts(log)
    rows = table.loc[log.judgments.index]
    reason = log.judgments["left_out"].astype(str)
    blank = _is_blank(rows["response_a"]) | _is_blank(rows["response_b"])
    reason = reason.mask(blank & (reason == ""), "an empty response").mask(rows["choice"] == "tie", "a tie")
    rows = rows[reason == ""]
    if rows.empty:
        raise InputError(
            f"No judgment of {log.dimension} prefers one of two different texts, so --format trl has nothing "
            "to write.",
            "Use --format table.",
        )
    chose_a = (rows["choice"] == "a").to_numpy()
    with_bias = (pd.Series(bias, log.tested.index) * (2 * log.tested["first"] - 1))[rows.index].to_numpy()
    rng = np.random.default_rng(log.settings.seed)
    copies = _draw_counts(rows["weight"].to_numpy(), with_bias, rng)
    swap = _draw_counts(np.abs(rows["p_a"].to_numpy() - chose_a), with_bias, rng) > 0
    a_is_chosen = chose_a != swap
    pairs = pd.DataFrame(
        {
            "prompt": _prompts(rows),
            "chosen": rows["response_a"].where(a_is_chosen, rows["response_b"]),
            "rejected": rows["response_b"].where(a_is_chosen, rows["response_a"]),
        }
    )
    if extra is not None:
        pairs = pairs.join(_turned_to_chosen(extra.loc[rows.index], a_is_chosen))
    return TrlPairs(
        pairs.iloc[np.repeat(np.arange(len(pairs)), copies)].reset_index(drop=True),
        {str(why): int(count) for why, count in reason[reason != ""].value_counts().items()},
        dropped=int((copies == 0).sum()),
        repeated=int((copies - 1).clip(min=0).sum()),
        swapped=int(swap.sum()),
        without_prompt=int(copies[_is_blank(pairs["prompt"])].sum()),
    )


def _is_blank(texts: pd.Series) -> pd.Series:
    return texts.map(
        lambda text: not (text.strip() if isinstance(text, str) else text), na_action="ignore"
    ).ne(False)


def _prompts(rows: pd.DataFrame) -> pd.Series:
    """TRL needs a row's three values to be all strings or all lists of messages."""
    if "prompt" in rows:
        return rows["prompt"].fillna("")
    return rows["response_a"].map(lambda response: [] if isinstance(response, list) else "")


def _turned_to_chosen(extra: pd.DataFrame, a_is_chosen: np.ndarray) -> pd.DataFrame:
    """A row no longer says which side was a. So NAME_a and NAME_b become NAME_chosen and NAME_rejected, and a
    grade is for the chosen response."""
    turned = {}
    for name, values in extra.items():
        stem, ending = str(name)[:-2], str(name)[-2:]
        if ending in ("_a", "_b") and {f"{stem}_a", f"{stem}_b"} <= set(extra):
            turned[f"{stem}_chosen"] = extra[f"{stem}_a"].where(a_is_chosen, extra[f"{stem}_b"])
            turned[f"{stem}_rejected"] = extra[f"{stem}_b"].where(a_is_chosen, extra[f"{stem}_a"])
        else:
            turned[str(name)] = values.where(a_is_chosen, -values) if name == "grade" else values
    if taken := {"prompt", "chosen", "rejected"} & set(turned):
        raise InputError(f"--keep {min(taken)} would replace the pair's own text.", "Leave it out.")
    return pd.DataFrame(turned, index=extra.index)


def _draw_counts(expected: np.ndarray, along: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Round each number up or down at random, keeping its mean. Systematic sampling in the order of `along`
    makes the rounding errors of like judgments cancel, where separate draws would add noise."""
    whole, order = np.floor(expected).astype(int), np.argsort(along, kind="stable")
    passed = np.floor(np.cumsum((expected - whole)[order]) + rng.random()).astype(int)
    whole[order] += np.diff(passed, prepend=0)
    return whole
