"""The tables that a plan starts from: the user's tasks, their bank of sentinels, and a study's pairs."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.findings.verdict import score_validity
from audit_helpers.log.gaps import emotional_pairs, missing_for_style, raw_gap
from audit_helpers.log.loading import load_with
from audit_helpers.log.log import Log
from audit_helpers.log.sentinels import Sentinel
from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_number, as_text, listed, refuse_first
from audit_helpers.reading.chats import USER
from audit_helpers.reading.files import whole_table
from audit_helpers.reading.flat import Flat
from audit_helpers.reading.layout import Layout, find_layout
from audit_helpers.reading.messages import read_texts
from audit_helpers.reading.result import EXACT
from audit_helpers.reading.shown import find_shown
from audit_helpers.scoring.styles import STYLES
from audit_helpers.scoring.texts import RESPONSE_MEASURES
from audit_helpers.settings import Settings

TEXTS = ("prompt", "response_a", "response_b")
BANK_COLUMNS = ("kind", "prompt", "styled", "plain")
Styles: TypeAlias = Mapping[str, Mapping[str, object]]
FEWEST_CONTRASTING = 40
# Assumed where there are no texts to measure: a response with more of a style tends to be longer.
LENGTH_CORRELATION = 0.3
_STAND_INS = 5_000


def as_tasks(table: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """A row a task: the user's other columns, then TEXTS, each a string or a chat's list of messages."""
    if table.empty:
        raise InputError("it holds no pairs.", "Give a row for each, under a header.")
    if "data" in table and isinstance(table["data"].iloc[0], dict):  # as Label Studio imports them
        table = pd.DataFrame(table["data"].tolist(), table.index, dtype=object)
    layout = _layout_of(table, settings)
    sides = list(layout.responses or names.named(table.columns, ("chosen", "rejected")))
    if len(sides) != 2:
        raise InputError(
            "it needs the columns response_a and response_b: a queue of ratings, with one response a task, cannot "
            "be planned.",
            f"If two of these hold the responses, name them with --map: {listed(table.columns)}.",
        )
    stem = names.key(sides[1])[:-1]
    if third := names.named(table.columns, [f"{stem}c", f"{stem}3"]):
        raise InputError(f'it has a third response, "{third[0]}", and only a queue of pairs can be planned.')
    context = layout.context | ({layout.columns["prompt"]: USER} if "prompt" in layout.columns else {})
    spoken = [(role, table[column]) for column, role in context.items()]
    read = read_texts(spoken, [table[column] for column in sides], exact=True).columns
    texts = {name: read[name + EXACT] for name in TEXTS}
    if (texts["prompt"] == "").all():
        cause = "it has no prompts."
        raise InputError(cause, f"Name their column prompt; the columns are {listed(table.columns)}.")
    if ((texts["response_a"] == "") | (texts["response_b"] == "")).all():
        raise InputError("no row holds response_a and response_b.", "Fill in those columns.")
    return table.drop(columns=[*sides, *context]).assign(**texts)


def _layout_of(table: pd.DataFrame, settings: Settings) -> Layout:
    """Which column is which, by --map or by any names that a log may use."""
    mapped = {name: column for name, path in settings.columns.items() if (column := names.find(table, path))}
    mapped["rater"] = "_rater"
    flat = Flat(table.assign(_rater=""), mapped, sides_recorded=False, settings=settings)
    layout = find_layout(flat)
    find_shown(flat, layout)
    return layout


def as_bank(table: pd.DataFrame) -> list[Sentinel]:
    """The user's own sentinels, from any table with BANK_COLUMNS."""
    columns = {name: names.find(table.columns, name) for name in BANK_COLUMNS}
    if lacking := [name for name, own in columns.items() if own is None]:
        raise InputError(f"the bank has no column {lacking[0]}.", f"Give it {listed(BANK_COLUMNS)}.")
    kind, prompt, styled, plain = (table[own] for own in columns.values())
    kinds = as_text(kind).str.lower()
    refuse_first(~kinds.isin(["pure", "mirror"]), kind, "which is an unknown kind.", "Write pure or mirror.")
    texts = read_texts([(USER, prompt)], [styled, plain], exact=True).columns
    for name, cells in zip(TEXTS, (prompt, styled, plain), strict=True):
        refuse_first(texts[name] == "", cells, "which is empty.", "Fill it in, or delete the row.")
    bank = pd.DataFrame({"kind": kinds, "prompt": texts["prompt" + EXACT]})
    bank = bank.assign(styled=texts["response_a"], plain=texts["response_b"])
    alike = bank["styled"].str.casefold().str.split() == bank["plain"].str.casefold().str.split()
    refuse_first(alike, styled, "which is identical to plain.", "Make the two differ in the style.")
    pairs = map(frozenset, zip(texts["prompt"], bank["styled"], bank["plain"], strict=True))
    if (repeated := pd.Series(pairs, bank.index).duplicated()).any():
        raise BadCell(repeated.idxmax(), "it repeats an earlier pair.", "Delete one of the two.")
    return [Sentinel(*row) for row in bank.itertuples(index=False)]


@dataclass(frozen=True, eq=False)
class Pairs:
    measures: pd.DataFrame
    """A row a pair: `contrasting`, and each of a log's measures as NAME_first and NAME_second."""
    source: str
    """Where they are from, in words. Only a file's pairs can run out."""
    texts: pd.DataFrame | None = None
    set_aside: Mapping[str, int] = field(default_factory=dict)
    validity: float = 1.0
    """Of the style's score."""

    @property
    def share(self) -> float:
        return float(self.measures["contrasting"].mean())

    def most(self, share: float) -> int | None:
        """How many can be used while at least `share` of them contrast."""
        if self.texts is None:
            return None
        return min(len(self.measures), int(self.measures["contrasting"].sum() / share))

    def draw(self, count: int, share: float, rng: np.random.Generator) -> pd.Index:
        """Rows at random, `share` of them contrasting, or more if the others run out."""
        flags = self.measures["contrasting"]
        contrasting, others = flags.index[flags], flags.index[~flags]
        reuse = self.texts is None
        plain = int(count * (1 - share) + 1e-9)
        if not reuse:
            plain = min(max(plain, count - len(contrasting)), len(others))
        drawn = [rng.choice(contrasting, count - plain, reuse), rng.choice(others, plain, reuse)]
        return pd.Index(rng.permutation(np.concatenate(drawn)))


def stand_in_pairs(log: Log | None, style: str) -> Pairs:
    """Like a past log's, if it has enough of both kinds."""
    if log is not None and len(log.tested) and not missing_for_style(log, style):
        measures = _measures(log, style)
        if measures["contrasting"].sum() >= FEWEST_CONTRASTING:
            if measures["contrasting"].all():
                alike = pd.DataFrame({name: measures[name.replace("_second", "_first")] for name in measures})
                measures = pd.concat([measures, alike.assign(contrasting=False)], ignore_index=True)
            return Pairs(measures, "the log", validity=score_validity(log, style))
    gap, other, formatting = np.random.default_rng(0).normal(size=(3, _STAND_INS))
    contrasting = np.arange(_STAND_INS) % 2 == 0
    length = LENGTH_CORRELATION * gap + np.sqrt(1 - LENGTH_CORRELATION**2) * other
    gaps = {"length": length, "formatting": formatting} | {style: gap * contrasting}
    halves = pd.DataFrame(gaps) / 2
    sides = halves.add_suffix("_first").join(-halves.add_suffix("_second"))
    validity = STYLES[style].validity if style in STYLES else 1.0
    return Pairs(sides.assign(contrasting=contrasting), "assumed", validity=validity)


def read_pairs(path: str | Path, settings: Settings) -> Pairs:
    """A prompt and two responses in each row, under any names that a log may use. Ids and models are kept."""
    style = settings.style
    with whole_table(path, settings) as (table, file):
        texts = _plain_columns(as_tasks(table, settings), file.decimal_comma, settings)
    settings = Settings(style=style, styles=as_scheduled(settings.styles))
    # Read as one rater's log, so that pairs are told apart and scored just as the audit will.
    unnamed = texts.drop(columns="item", errors="ignore")
    log = load_with(unnamed.assign(rater="plan", choice="a", order=np.arange(len(texts))), settings)
    if f"{style}_first" not in log.tested:
        raise InputError(f"{file.name}: no row holds style_a and style_b. Fill in those columns.")
    left_out = log.judgments["left_out"]
    left_out = left_out.mask(log.judgments["repeat"] & (left_out == ""), "a duplicate")
    measures = _measures(log, style)
    unscored = measures[[f"{style}_first", f"{style}_second"]].isna().any(axis=1)
    left_out[unscored.index[unscored]] = "a missing score"
    measures = measures[~unscored]
    if (found := int(measures["contrasting"].sum())) < FEWEST_CONTRASTING:
        hint = " rater-audit probe writes such pairs." if style == "authenticity" else ""
        cause = f"{file.name}: only {found} of its {len(texts):,} pairs contrast in {style}."
        remedy = f"Give at least {FEWEST_CONTRASTING} that do, or plan for another --style.{hint}"
        raise InputError(cause, remedy)
    set_aside = dict(sorted(Counter(left_out[left_out != ""]).items()))
    return Pairs(measures, "your pairs", texts.loc[measures.index], set_aside, score_validity(log, style))


def as_scheduled(styles: Styles) -> Styles:
    """A style that is read from two columns has them as NAME_a and NAME_b in a schedule, which may swap them."""
    return {
        name: {**style, "columns": [f"{name}_a", f"{name}_b"]} if _columns_of(style) else style
        for name, style in styles.items()
    }


def _columns_of(style: object) -> list[str]:
    return list(style.get("columns", ())) if isinstance(style, Mapping) else []


def _plain_columns(table: pd.DataFrame, decimal_comma: bool, settings: Settings) -> pd.DataFrame:
    plain = {name: table[name] for name in TEXTS}
    for name, column in _layout_of(table, settings).columns.items():
        if name[:-2] in ("model", "authenticity", "style"):
            cells = table[column]
            plain[name] = as_text(cells) if "model" in name else as_number(cells, decimal_comma)
    if ids := names.named(table.columns, [*names.synonyms("item"), *names.WEAK_ITEMS]):
        plain["item"] = as_text(table[ids[0]])
    for name, style in settings.styles.items():
        for side, column in zip("ab", _columns_of(style), strict=False):
            if (found := names.find(table.columns, column)) is None:
                raise InputError(f'it has no column "{column}" for the style {name}. Check its spelling.')
            plain[f"{name}_{side}"] = as_number(table[found], decimal_comma)
    return pd.DataFrame(plain).reset_index(drop=True)


def _measures(log: Log, style: str) -> pd.DataFrame:
    contrasting = raw_gap(log, style).abs() > 0
    if style == "authenticity" and log.built_in_score:
        contrasting &= emotional_pairs(log)
    scored = dict.fromkeys([*RESPONSE_MEASURES, *log.styles])
    sided = [f"{name}_{side}" for name in scored for side in ("first", "second")]
    measures = log.tested.filter(sided).assign(contrasting=contrasting)
    return measures[~log.tested["item"].duplicated()]
