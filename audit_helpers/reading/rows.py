"""Turn one batch of a table into plain rows, setting aside those that are not judgments."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from audit_helpers.reading import limits, messages, names
from audit_helpers.reading.cells import (
    BadCell,
    as_count,
    as_number,
    as_seconds,
    as_text,
    hash_texts,
    is_missing,
    refuse_first,
)
from audit_helpers.reading.choices import Spellings, unknown_choice
from audit_helpers.reading.dimensions import OVERALL
from audit_helpers.reading.formats.base import IDENTITY, REASON, UNMOVED
from audit_helpers.reading.layout import Layout, flag
from audit_helpers.reading.scales import as_measure
from audit_helpers.reading.text_bytes import as_bytes, to_arrow
from audit_helpers.settings import Settings

LABELS = (
    "session",
    "item",
    "model_a",
    "model_b",
    "team",
    "shift",
    "language",
    "group",
    "timezone",
    "simulated",
)
HASHED = " hash"
"""Ends the name of the column that holds a text column's hashes."""
SCORES = ("order", "authenticity_a", "authenticity_b", "style_a", "style_b")
_STATUSES = {
    **dict.fromkeys(
        ("skipped", "skip", "cancelled", "canceled", "discarded", "expired", "ignore"), "skipped"
    ),
    **dict.fromkeys(("rejected", "reject"), "rejected"),
    **dict.fromkeys(("draft", "in_progress", "in progress"), "draft"),
}
_SKIP_FLAGS = ("skipped", "is_skipped", "was_skipped", "was_cancelled")
_STRENGTHS = {"tie": 0, "a1": 1, "a2": 2, "a3": 3, "b1": -1, "b2": -2, "b3": -3}


@dataclass
class Tally:
    """What was set aside. A dimension of None stands for every dimension."""

    counts: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    rejected: set[str] = field(default_factory=set)
    """Identities, since an earlier export may hold the same judgment before it was rejected."""


def plain_rows(table: pd.DataFrame, layout: Layout, settings: Settings, tally: Tally) -> pd.DataFrame:
    """A row per kept judgment and dimension, with times still as text. The index is the file's row."""
    absent = {*layout.columns.values(), *layout.choices.values()} - set(table.columns)
    table = table.assign(**dict.fromkeys(absent))
    table = _set_aside_whole_rows(table, layout, tally)
    shared = _shared_columns(table, layout, settings)
    spellings = Spellings(settings.choices, layout.response_columns())
    if "gold" in layout.columns:
        _add_gold(shared, as_text(table[layout.columns["gold"]]), spellings, layout)
    parts = []
    for name, column in layout.choices.items():
        dimension = pd.Series(name, index=table.index, dtype="str")
        if "dimension" in layout.columns:
            dimension = as_text(table[layout.columns["dimension"]]).replace("", OVERALL)
        meaning = _meanings(as_text(table[column]), shared, spellings)
        reason = meaning.map({"blank": "no answer", "skip": "skipped"}).astype("str")
        reason = reason.mask(reason.isna() & (shared["rater"] == ""), "no rater")
        aside = reason.notna().to_numpy()
        tally.counts.update(zip(dimension[aside], reason[aside], strict=True))
        strength = meaning.map(_STRENGTHS).astype(float).to_numpy()
        choice = pd.array(["b", "tie", "a"], dtype="str").take(
            np.sign(np.nan_to_num(strength)).astype(int) + 1
        )
        parts.append(shared.assign(choice=choice, dimension=dimension, _strength=strength)[~aside])
    rows = pd.concat(parts)
    # One right answer cannot hold for every dimension.
    if "gold" in rows and len(layout.choices) > 1:
        owners = [name for name in layout.choices if names.key(name) == names.stem(layout.columns["gold"])]
        owners = owners or [name for name in layout.choices if OVERALL in names.words(name)]
        owners = owners or [
            name for name, own in layout.choices.items() if own == layout.columns.get("choice")
        ]
        rows["gold"] = rows["gold"].where(rows["dimension"] == (owners or list(layout.choices))[0])
    return rows


def _set_aside_whole_rows(table: pd.DataFrame, layout: Layout, tally: Tally) -> pd.DataFrame:
    reason = as_text(table[REASON]) if REASON in table else pd.Series("", index=table.index, dtype="str")
    if "status" in layout.columns:
        status = as_text(table[layout.columns["status"]]).str.lower().map(_STATUSES).astype("str").fillna("")
        reason = reason.mask(reason == "", status)
    for column in names.named(layout.free(table), _SKIP_FLAGS):
        reason = reason.mask(as_text(table[column]).str.lower().isin(["true", "1", "yes"]), "skipped")
    aside = (reason != "").to_numpy()
    dimensions: list[str | None] = [None] * int(aside.sum())
    if "dimension" in layout.columns:
        dimensions = [name or None for name in as_text(table[layout.columns["dimension"]][aside])]
    tally.counts.update(zip(dimensions, reason[aside], strict=True))
    if IDENTITY in table:
        tally.rejected.update(as_text(table[IDENTITY][(reason == "rejected").to_numpy()]))
    return table[~aside] if aside.any() else table


def _shared_columns(table: pd.DataFrame, layout: Layout, settings: Settings) -> pd.DataFrame:
    own = {name: table[column] for name, column in layout.columns.items()}
    plain = {name: as_text(own[name]) for name in ("rater", "time", "started", *LABELS) if name in own}
    for name in set(names.TEXTS) & set(own):
        plain[name] = messages.prompts(own[name]) if name == "prompt" else messages.responses(own[name])
        if np.diff(as_bytes(to_arrow(plain[name]))[1], prepend=0).max(initial=0) <= limits.FIELD_CHARACTERS:
            continue
        refuse_first(
            plain[name].str.len() > limits.FIELD_CHARACTERS,
            plain[name],
            f"which is over the limit of {limits.FIELD_CHARACTERS // limits.MB} MB a field.",
        )
    if "response_a" in own and "prompt" not in own:
        plain["prompt"] = messages.questions(own["response_a"])
    if layout.date is not None and layout.date in table:
        for name in {"time", "started"} & set(plain):
            plain[name] = with_date(plain[name], as_text(table[layout.date]))
    for name in (*SCORES, "duration", "attention_check", *names.MEASURES):
        if name in own and (numbers := _numbers(name, own[name], layout, settings)) is not None:
            plain[name] = numbers
    for name in (IDENTITY, UNMOVED):
        if name in table:
            plain[name] = as_text(table[name])
    shared = pd.DataFrame({name: plain[name].array for name in sorted(plain)}, index=table.index)
    # Hashing is much of the cost of a long text, so it is done once, here.
    hashes = {name: hash_texts(shared[name]) for name in names.TEXTS[:3] if name in shared}
    shared = shared.assign(**{name + HASHED: keys for name, keys in hashes.items()})
    shown = [shared.get(name) for name in ("item", *names.TEXTS[:3], "model_a", "model_b")]
    for name in ("authenticity_a", "authenticity_b", "style_a", "style_b"):
        shown.append(shared[name].round(6).astype("str").fillna("") if name in shared else None)
    shared["_pair"] = _hash(shown, hashes)
    # Without a moment and a pair to go by, only rows that are the same in every column are duplicates.
    placed = _filled(shared, "time", "order") & _filled(shared, "item", "response_a", "response_b")
    shared["_rest"] = np.zeros(len(shared), dtype="uint64")
    if not placed.all():
        rest = [as_text(table[column]) for column in sorted(layout.free(table))]
        shared["_rest"] = np.where(placed, np.uint64(0), _hash(rest, {}))
    shared["_comparable"] = _filled(shared, "time", "order", "item", "response_a", "response_b")
    return shared


def with_date(clocks: pd.Series, dates: pd.Series) -> pd.Series:
    """Put the date before each time that has none."""
    bare = clocks.str.match(r"\d\d?:\d\d(:[\d.,]+)?\s*([AaPp]\.?[Mm]\.?)?\s*(Z|[A-Z]{3,4}|[+-][\d:]+)?$")
    return clocks.mask(bare, dates.str.replace(r"[T ]00:00:00$", "", regex=True) + " " + clocks)


def _filled(shared: pd.DataFrame, *columns: str) -> np.ndarray:
    filled = np.zeros(len(shared), dtype=bool)
    for name in set(columns) & set(shared.columns):
        filled |= (shared[name].notna() & (shared[name] != "")).to_numpy()
    return filled


def _hash(columns: Iterable[pd.Series | None], known: Mapping[str, np.ndarray]) -> np.ndarray:
    """One number for each row. An absent column and an empty one count alike."""
    total = np.zeros(1, dtype="uint64")
    for at, texts in enumerate(columns):
        if texts is not None:
            hashes = known[texts.name] if texts.name in known else hash_texts(texts)
            total = total + hashes * (texts != "").to_numpy() * np.uint64(2 * at + 1)
    return total if len(total) != 1 else total[0]


def _numbers(name: str, cells: pd.Series, layout: Layout, settings: Settings) -> pd.Series | None:
    try:
        if name == "duration":
            seconds = as_seconds(cells, names.seconds_in_unit(str(cells.name)), layout.decimal_comma)
            return seconds.where(seconds >= 0)
        convert = as_measure if name in names.MEASURES else as_count if name == "order" else as_number
        return convert(cells, layout.decimal_comma)
    except BadCell as error:
        texts = as_text(cells)
        if name in settings.columns or texts.str.fullmatch(r"[-+−\d.,: ]*\d ?[a-z]{0,3}").any():
            raise BadCell(
                error.row, f"{error} Correct it, or leave the column out with {flag(name, '')}."
            ) from None
        layout.ignore(name, "holds no numbers")
        return None


def _meanings(answers: pd.Series, shared: pd.DataFrame, spellings: Spellings) -> pd.Series:
    meaning = spellings.meanings(answers)
    # Some logs name the winning model, or repeat the winning text.
    for kind in ("model", "response"):
        if meaning.isna().any() and f"{kind}_a" in shared:
            a, b = (answers.str.lower() == shared[f"{kind}_{side}"].str.lower() for side in "ab")
            unknown = meaning.isna() & ~answers.str.fullmatch(r"[-\d.]+")
            meaning = meaning.mask(unknown & a & ~b, "a2").mask(unknown & b & ~a, "b2")
    if meaning.isna().any():
        raise unknown_choice(answers, meaning.isna())
    return meaning


def _add_gold(shared: pd.DataFrame, answers: pd.Series, spellings: Spellings, layout: Layout) -> None:
    flags = answers.str.lower().isin(["true", "false", "yes", "no"]) | is_missing(answers)
    if flags.all():  # a column that marks the gold questions, rather than answering them
        if "attention_check" not in shared:
            shared["attention_check"] = as_number(answers)
        return
    try:
        meaning = _meanings(answers, shared, spellings)
    except BadCell as error:
        if "gold" not in layout.guessed:
            raise BadCell(error.row, f"{error} To leave the column out, add {flag('gold', '')}.") from None
        layout.ignore("gold", "does not hold choices")
        return
    shared["gold"] = meaning.str.rstrip("123").where(meaning.isin(_STRENGTHS))
