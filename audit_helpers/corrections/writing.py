"""From a log's files to corrected labels, as a table or as TRL's pairs, with an account of what was done."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta, timezone
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow

from audit_helpers.corrections.bias import Bias, measure_bias
from audit_helpers.corrections.labels import METHODS, Labels
from audit_helpers.corrections.scope import Scope, audit_shifts, choose_scopes, name_shifts
from audit_helpers.errors import InputError
from audit_helpers.log.loading import load_with
from audit_helpers.log.log import Log
from audit_helpers.log.sentinels import SENTINEL
from audit_helpers.log.states import STATE_MEASURES
from audit_helpers.log.tables import SHARE_FOR_A
from audit_helpers.quality.declarations import declaration_of
from audit_helpers.reading import read_log
from audit_helpers.reading.messages import as_messages
from audit_helpers.reading.result import EXACT, OWN
from audit_helpers.reading.state import read_state
from audit_helpers.settings import PLAIN_COLUMNS, Settings, require_one_of
from audit_helpers.storage.addresses import Place
from audit_helpers.storage.results import write_table

Method = Literal["reweight", "normalise"]
TEXTS = ("prompt", "response_a", "response_b")


def correct_files(
    logs: list[Path],
    settings: Settings,
    out: Place,
    *,
    method: Method,
    for_trl: bool = False,
    keep: Sequence[str] = (),
    correct_votes: bool = False,
) -> list[str]:
    """Audit the log, write its corrected labels to `out`, and give the lines that say what was done."""
    log = load_with(logs, settings)
    if for_trl and log.kind == "ratings":
        raise InputError(
            "--format trl writes a chosen and a rejected response, and this log rates one response at a time.",
            "Use --format table, which gives each rating its corrected value or weight.",
        )
    if for_trl and "pair_key" not in log.judgments:
        remedy = "Name them with --map response_a=COLUMN --map response_b=COLUMN, or use --format table."
        raise InputError("--format trl needs the responses' texts, and this log has none.", remedy)
    # The log keeps scores in place of texts, so the files are read once more.
    reading = read_log(logs, settings)
    if reading.sources != log.reading.sources:
        cause = "the log changed while it was being read."
        raise InputError(cause, "Correct a finished copy.", file=str(logs[0]))
    plain = reading.judgments
    surveyed = read_state(settings.state, settings).columns if settings.state else {}
    withheld = [name for name in (*STATE_MEASURES, "group") if name in surveyed and name in plain]
    extra = extra_columns(plain, keep, withheld)

    lines = ["These judgments are simulated."] if log.simulated else []
    lines += [f"Warning: {warning}" for warning in log.warnings]
    corrected = []
    for scope in choose_scopes(audit_shifts(log), correct_votes)[: 1 if for_trl else None]:
        bias = measure_bias(scope.log, scope.to_correct)
        labels = METHODS[method](bias)
        corrected.append((scope.log, labels))
        lines.append(f"{scope.log.dimension}: {' '.join(_what_was_done(scope, bias, labels, method))}")
    table = corrected_table(plain, corrected, withheld)
    if for_trl:
        table, resampled = trl_pairs(table, log, bias.total, extra)
        lines += resampled
        if len(log.dimensions) > 1:
            lines.append(f"The file holds only {log.dimension}. Choose another with --dimension.")
    else:
        for name, kept in extra.items():
            # A user's own `weight`, say, must not replace the one that was worked out.
            table[name if name not in table or kept.equals(table[name]) else f"{name}_given"] = kept
        left_out = pd.concat([log.answers["left_out"], log.tables.machine_answers["left_out"]])
        sentinels = left_out.index[left_out == SENTINEL]
        table = table.drop(index=sentinels)
        if count := len(sentinels):
            lines.append(f"{count:,} answers to sentinels were left out, so that none reaches training.")
        if names := ", ".join(withheld):
            lines.append(f"Left out, so that no rater is named beside them: {names} from --state.")
    lines += _write(table, out)
    return [*lines, f"Wrote {len(table):,} {'pairs' if for_trl else 'judgments'} to {out}."]


def _write(table: pd.DataFrame, out: Place) -> list[str]:
    texts = table.columns.intersection([*TEXTS, "response", "chosen", "rejected"])
    lines = []
    if out.suffix.lower() == ".csv" and len(texts):
        chats = [name for name in texts if table[name].dtype == object]
        table = table.assign(**{name: table[name].map(_as_cell) for name in chats})
        lines.append(
            "In CSV, a chat is written as JSON, and text that a spreadsheet would run as a formula gets an "
            "apostrophe first. To keep every text exact, write .jsonl or .parquet."
        )
    try:
        write_table(table, out)
    except (pyarrow.ArrowInvalid, pyarrow.ArrowTypeError) as error:
        cause = "Parquet needs one type in each column, and these messages or columns mix several."
        raise InputError(cause, "Write .jsonl.", file=str(out)) from error
    return lines


def _as_cell(text: object) -> object:
    return json.dumps(text, ensure_ascii=False) if isinstance(text, list) else text


def _what_was_done(scope: Scope, bias: Bias, labels: Labels, method: Method) -> Iterator[str]:
    log = scope.log
    if scope.to_correct:
        yield f"Corrected the shift in {name_shifts(scope.to_correct)}."
        share = sum(abs(course.size) for course in bias.members) / sum(abs(s.size) for s in scope.to_correct)
        if share < 0.95:
            yield f"A shift that is picked for its size is overstated, so {share:.0%} of that was taken out."
        moved = (log.tested["first"] - labels.first).abs().loc[lambda moved: moved > 0]
        if method == "reweight":
            weights = f"Weights run from {labels.weight.min():.2f} to {labels.weight.max():.2f}"
            yield f"{weights}, and keep {labels.effective_share:.0%} of the effective sample."
        elif log.kind == "ratings":
            yield f"{len(moved):,} ratings moved, by {moved.mean():.1%} of the scale on average."
        else:
            yield f"{len(moved):,} labels moved, which adds up to {moved.sum():,.0f} whole choices."
        if labels.reached < 0.95:
            yield f"The shift is too large to take out whole: about {labels.reached:.0%} of it is gone."
            if method == "reweight":
                yield "--method normalise can take out more."
        if unknown := (~bias.known).sum():
            yield f"{unknown:,} judgments lack a state, and are not corrected along it."
        if declaration_of(log).paradigm == "authority":
            yield "These labels are votes, and were altered because of --correct-votes."
    yield from scope.caveats()
    if not scope.to_correct:
        yield "Weights are 1 and labels are unchanged."
    if scope.to_redo:
        yield "To list the labels worth redoing, use rater-audit run."
    if aside := log.reading.set_aside.get(log.dimension):
        yield f"Set aside when reading, and not written: {_counted(aside)}."


def _counted(reasons: dict[str, int]) -> str:
    return ", ".join(f"{count:,} ({reason})" for reason, count in reasons.items())


_PLAIN = (*PLAIN_COLUMNS, "grade")
# The sides are written as the rater saw them, so a reader must not turn them again. A rationale may name people.
_ONLY_IF_ASKED = ("swapped", "rationale")
_ONE_RESPONSE = {f"{name}_a": name for name in ("response", "model", "authenticity", "style")}


def corrected_table(
    plain: pd.DataFrame, corrected: Iterable[tuple[Log, Labels]], withheld: Collection[str] = ()
) -> pd.DataFrame:
    """The plain columns but those `withheld`, with `weight`, and `p_a` or for ratings `corrected_rating`.

    `plain` is the reading behind the logs. Texts are as they came: strings, or lists of chat messages.
    """
    rated = "place" in plain
    left_out = {*withheld, *_ONLY_IF_ASKED}
    table = plain[[name for name in _PLAIN if name in plain and name not in left_out]]
    table = table.assign(**exact_texts(plain), weight=1.0)
    if rated:
        table = table.rename(columns=_ONE_RESPONSE).assign(corrected_rating=plain["rating"].astype(float))
    else:
        table["p_a"] = plain["choice"].map(SHARE_FOR_A).astype(float)
    for log, labels in corrected:
        judgments = log.tested
        table.loc[judgments.index, "weight"] = labels.weight.round(6)
        if rated:
            low, high = log.reading.scales[log.dimension]
            moved = (labels.first - judgments["first"]) * (high - low)
            table.loc[judgments.index, "corrected_rating"] += moved.round(6)
        else:
            for_a = np.where(judgments["side"] > 0, labels.first, 1 - labels.first)
            table.loc[judgments.index, "p_a"] = for_a.round(6)
    if "time" in plain and "utc_offset" in plain and plain["utc_offset"].any():
        by_offset = plain["time"].groupby(plain["utc_offset"].fillna(0), group_keys=False)
        table["time"] = by_offset.apply(_local_times)
    return table


def exact_texts(plain: pd.DataFrame) -> dict[str, pd.Series]:
    """The prompt and responses as they came. If any row is a chat, all become lists of messages."""
    texts = {name: plain[name + EXACT] for name in TEXTS if name + EXACT in plain}
    if all(pd.api.types.infer_dtype(column) in ("string", "empty") for column in texts.values()):
        return texts
    return {name: column.map(partial(_as_chat, name)) for name, column in texts.items()}


def _as_chat(name: str, text: object) -> list:
    role = "user" if name == "prompt" else "assistant"
    return as_messages(text, role) if isinstance(text, str | list) and text else []


def extra_columns(plain: pd.DataFrame, names: Iterable[str], withheld: Collection[str]) -> pd.DataFrame:
    """Columns that the user asked to keep, by their plain name or the file's own."""
    hidden = {*withheld, *TEXTS, "swapped"}
    known = {name: name for name in (*_PLAIN, "file", "row") if name in plain and name not in hidden}
    known |= {name.removeprefix(OWN): name for name in plain if name.startswith(OWN)}
    for name in names:
        require_one_of(name, list(known), "column that --keep can write")
    return pd.DataFrame({name: plain[known[name]] for name in names}, index=plain.index)


def _local_times(times: pd.Series) -> pd.Series:
    """Times of one offset as text, since one column of timestamps cannot hold several zones and the hour is a state."""
    zone = timezone(timedelta(minutes=float(times.name)))
    return times.dt.tz_convert(zone).map(pd.Timestamp.isoformat, na_action="ignore")


_OPPOSITE = {"chosen": "rejected", "rejected": "chosen"}
_NAME_A_SIDE = ("choice", "gold", "prelabel", "review")


def trl_pairs(
    table: pd.DataFrame, log: Log, bias: np.ndarray, extra: pd.DataFrame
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
    chosen = rows["response_a"].where(a_is_chosen, rows["response_b"])
    rejected = rows["response_b"].where(a_is_chosen, rows["response_a"])
    pairs = pd.DataFrame({"prompt": prompts, "chosen": chosen, "rejected": rejected})
    pairs = pairs.join(_turned_to_chosen(extra.loc[rows.index], chose_a, swap))
    pairs = pairs.iloc[np.repeat(np.arange(len(pairs)), copies)].reset_index(drop=True)

    left_out = reason[reason != ""].value_counts().to_dict()
    if len(log.judges):
        left_out["given by a model"] = len(log.judges)
    ties = left_out.pop("a tie", 0)
    lines = [f"{ties:,} ties were left out, since a pair needs a chosen and a rejected text."]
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
    return texts.isna() | texts.map(lambda text: not (text.strip() if isinstance(text, str) else text))


def _turned_to_chosen(extra: pd.DataFrame, chose_a: np.ndarray, swap: np.ndarray) -> pd.DataFrame:
    """A row no longer says which side was a, and may have been swapped. So whatever belongs to a response, or
    favours one, is restated for the response that is written as chosen."""
    a_is_chosen = chose_a != swap
    turned = {}
    for name, values in extra.items():
        stem = name[:-2]
        other = re.sub("chosen|rejected", lambda word: _OPPOSITE[word[0]], name)
        if name.endswith(("_a", "_b")) and {f"{stem}_a", f"{stem}_b"} <= set(extra):
            of_a, of_b = extra[f"{stem}_a"], extra[f"{stem}_b"]
            turned[f"{stem}_chosen"] = of_a.where(a_is_chosen, of_b)
            turned[f"{stem}_rejected"] = of_b.where(a_is_chosen, of_a)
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
        margin = pd.to_numeric(values)
    except (ValueError, TypeError):
        raise InputError(f"--keep {name} must hold numbers, to be turned with its pair.") from None
    side = np.where(chose_a, 1, -1)
    return max([margin, margin * side, margin * -side], key=lambda reading: np.sign(reading).sum())


def _draw_counts(expected: np.ndarray, along: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Round each number up or down at random, keeping its mean. Systematic sampling in the order of `along`
    makes the rounding errors of like judgments cancel, where separate draws would add noise."""
    whole = np.floor(expected).astype(int)
    order = np.argsort(along, kind="stable")
    passed = np.floor(np.cumsum((expected - whole)[order]) + rng.random()).astype(int)
    whole[order] += np.diff(passed, prepend=0)
    return whole
