"""Corrected choices as the prompt, chosen and rejected that TRL's trainers read."""

import re

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.log import Log

_OPPOSITE = {"chosen": "rejected", "rejected": "chosen"}
_NAME_A_SIDE = ("choice", "gold", "prelabel", "review")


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


def trl_pairs(
    table: pd.DataFrame, log: Log, bias: np.ndarray, extra: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """The log's dimension of a `corrected_table`, resampled so that it needs no weights or soft labels,
    and the lines that say what that took.

    Each judgment appears `weight` times on average, with `a` chosen in a share `p_a` of them. `bias` has a
    value for each of `log.tested`, and only orders the draws. `extra` has more columns for each row of `table`.
    """
    rows = table.loc[log.judgments.index]
    reason = log.judgments["left_out"].astype(str)
    blank = _is_blank(rows["response_a"]) | _is_blank(rows["response_b"])
    reason = reason.mask(blank & (reason == ""), "an empty response")
    reason = reason.mask(rows["choice"] == "tie", "a tie")
    rows = rows[reason == ""]
    if rows.empty:
        raise InputError(
            f"No judgment of {log.dimension} prefers one of two different texts, so --format trl has nothing "
            "to write.",
            "Use --format table.",
        )
    chose_a = (rows["choice"] == "a").to_numpy()
    with_bias = (bias * (2 * log.tested["first"] - 1)).reindex(rows.index, fill_value=0).to_numpy()
    rng = np.random.default_rng(log.settings.seed)
    copies = _draw_counts(rows["weight"].to_numpy(), with_bias, rng)
    swap = _draw_counts(np.abs(rows["p_a"].to_numpy() - chose_a), with_bias, rng) > 0
    a_is_chosen = chose_a != swap
    prompts = rows["prompt"].fillna("") if "prompt" in rows else pd.Series("", rows.index)
    # TRL needs a row's three values to be all strings or all lists of messages, and reads a list's first.
    if isinstance(rows["response_a"].iloc[0], list):
        prompts = prompts.map(lambda prompt: prompt or [{"role": "user", "content": ""}])
    pairs = pd.DataFrame(
        {
            "prompt": prompts,
            "chosen": rows["response_a"].where(a_is_chosen, rows["response_b"]),
            "rejected": rows["response_b"].where(a_is_chosen, rows["response_a"]),
        }
    )
    if extra is not None:
        pairs = pairs.join(_turned_to_chosen(extra.loc[rows.index], chose_a, swap))
    pairs = pairs.iloc[np.repeat(np.arange(len(pairs)), copies)].reset_index(drop=True)

    left_out = reason[reason != ""].value_counts().to_dict()
    if len(log.judges):
        left_out["given by a model"] = len(log.judges)
    lines = [
        f"{left_out.pop('a tie', 0):,} ties were left out, since a pair needs a chosen and a rejected text."
    ]
    if left_out:
        lines.append(f"Also left out: {_counted(left_out)}.")
    if (copies != 1).any():
        dropped, added = (copies == 0).sum(), (copies - 1).clip(min=0).sum()
        lines.append(f"In place of weights, {dropped:,} judgments were dropped and {added:,} copies added.")
    if swap.any():
        lines.append(f"In place of soft labels, {swap.sum():,} pairs were swapped.")
    if without_prompt := _is_blank(pairs["prompt"]).sum():
        lines.append(
            f"Warning: {without_prompt:,} of {len(pairs):,} pairs have an empty prompt. If the "
            "log holds prompts, name their column with --map prompt=COLUMN."
        )
    return pairs, lines


def _is_blank(texts: pd.Series) -> pd.Series:
    return texts.map(
        lambda text: not (text.strip() if isinstance(text, str) else text), na_action="ignore"
    ).ne(False)


def _turned_to_chosen(extra: pd.DataFrame, chose_a: np.ndarray, swap: np.ndarray) -> pd.DataFrame:
    """A row no longer says which side was a, and may have been swapped. So whatever belongs to a response, or
    favours one, is restated for the response that is written as chosen."""
    a_is_chosen, turned = chose_a != swap, {}
    for name, values in extra.items():
        name = str(name)
        other = re.sub("chosen|rejected", lambda word: _OPPOSITE[word[0]], name)
        if name[-2:] in ("_a", "_b") and {f"{name[:-2]}_a", f"{name[:-2]}_b"} <= set(extra):
            of_a, of_b = extra[f"{name[:-2]}_a"], extra[f"{name[:-2]}_b"]
            turned[f"{name[:-2]}_chosen"] = of_a.where(a_is_chosen, of_b)
            turned[f"{name[:-2]}_rejected"] = of_b.where(a_is_chosen, of_a)
        elif other != name and other in extra:
            turned[name] = values.mask(swap, extra[other])
        elif name == "grade" or "margin" in name.lower():
            turned[name] = _for_the_raters_choice(name, values, chose_a) * np.where(swap, -1, 1)
        elif name in _NAME_A_SIDE:
            is_chosen = values.eq("a").to_numpy(dtype=bool, na_value=False) == a_is_chosen
            sides = values.isin(["a", "b"])
            turned[name] = values.astype(object).mask(sides, np.where(is_chosen, "chosen", "rejected"))
        else:
            turned[name] = values
    if taken := {"prompt", "chosen", "rejected"} & set(turned):
        raise InputError(f"--keep {min(taken)} would replace the pair's own text.", "Leave it out.")
    return pd.DataFrame(turned, index=extra.index)


def _for_the_raters_choice(name: str, values: pd.Series, chose_a: np.ndarray) -> pd.Series:
    """A margin may be a size, a over b, or b over a. Read rightly, it mostly favours the rater's choice."""
    try:
        margin, side = pd.to_numeric(values), np.where(chose_a, 1, -1)
    except (ValueError, TypeError):
        raise InputError(f"--keep {name} must hold numbers, to be turned with its pair.") from None
    return max([margin, margin * side, margin * -side], key=lambda reading: np.sign(reading).sum())


def _draw_counts(expected: np.ndarray, along: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Round each number up or down at random, keeping its mean. Systematic sampling in the order of `along`
    makes the rounding errors of like judgments cancel, where separate draws would add noise."""
    whole, order = np.floor(expected).astype(int), np.argsort(along, kind="stable")
    passed = np.floor(np.cumsum((expected - whole)[order]) + rng.random()).astype(int)
    whole[order] += np.diff(passed, prepend=0)
    return whole
