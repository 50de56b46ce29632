"""The pairs that a study can draw on: the user's own, or stand-ins for ones still to be written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.findings.verdict import score_validity
from audit_helpers.log.gaps import emotional_pairs, missing_for_style, raw_gap
from audit_helpers.log.loading import load_with
from audit_helpers.log.log import Log
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_number, as_text
from audit_helpers.scoring.styles import STYLES
from audit_helpers.scoring.texts import RESPONSE_MEASURES
from audit_helpers.settings import Settings
from audit_helpers.tools.plan.tasks import TEXTS, read_tasks, sided_columns

Styles: TypeAlias = Mapping[str, Mapping[str, Any]]
FEWEST_CONTRASTING = 40
# Assumed where there are no texts to measure: a response with more of a style tends to be longer.
LENGTH_CORRELATION = 0.3
_STAND_INS = 5_000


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
        plain = plain if reuse else min(max(plain, count - len(contrasting)), len(others))
        drawn = [
            rng.choice(rows, size, reuse) for rows, size in ((contrasting, count - plain), (others, plain))
        ]
        return pd.Index(rng.permutation(np.concatenate(drawn)))


def stand_in_pairs(log: Log | None, style: str) -> Pairs:
    """Like a past log's, if it has enough of both kinds."""
    if log is not None and len(log.tested) and not missing_for_style(log, style):
        measures = _measures(log, style)
        if measures["contrasting"].sum() >= FEWEST_CONTRASTING:
            if measures["contrasting"].all():
                alike = {name: measures[name.replace("_second", "_first")] for name in measures}
                measures = pd.concat(
                    [measures, measures.assign(**alike | {"contrasting": False})], ignore_index=True
                )
            return Pairs(measures, "the log", validity=score_validity(log, style))
    gap, other, formatting = np.random.default_rng(0).normal(size=(3, _STAND_INS))
    contrasting = np.arange(_STAND_INS) % 2 == 0
    length = LENGTH_CORRELATION * gap + np.sqrt(1 - LENGTH_CORRELATION**2) * other
    gaps = {"length": length, "formatting": formatting} | {style: gap * contrasting}
    sides = {
        f"{name}_{side}": gap * sign / 2
        for name, gap in gaps.items()
        for side, sign in (("first", 1), ("second", -1))
    }
    validity = STYLES[style].validity if style in STYLES else 1.0
    return Pairs(pd.DataFrame({"contrasting": contrasting, **sides}), "assumed", validity=validity)


def read_pairs(path: str | Path, style: str, settings: Settings | None = None) -> Pairs:
    """A table with a prompt and two responses in each row, under any names that a log may use.

    Its ids and models are kept. `settings` holds the definitions of the user's own styles.
    """
    settings = settings or Settings()
    tasks, file = read_tasks(path, settings)
    try:
        texts = _plain_columns(tasks, file.decimal_comma, settings)
    except InputError as error:
        raise file.locate(error) from None
    settings = Settings(style=style, styles=as_scheduled(settings.styles))
    # Read as one rater's log, so that pairs are told apart and scored just as the audit will.
    log = load_with(
        texts.drop(columns="item", errors="ignore").assign(
            rater="plan", choice="a", order=np.arange(len(texts))
        ),
        settings,
    )
    if f"{style}_first" not in log.tested:
        raise InputError(f"{file.name}: no row holds style_a and style_b. Fill in those columns.")
    left_out = log.judgments["left_out"].mask(
        log.judgments["repeat"] & (log.judgments["left_out"] == ""), "a duplicate"
    )
    measures = _measures(log, style)
    unscored = measures[[f"{style}_first", f"{style}_second"]].isna().any(axis=1)
    left_out[unscored.index[unscored]] = "a missing score"
    measures = measures[~unscored]
    if (found := int(measures["contrasting"].sum())) < FEWEST_CONTRASTING:
        hint = " rater-audit probe writes such pairs." if style == "authenticity" else ""
        raise InputError(
            f"{file.name}: only {found} of its {len(texts):,} pairs contrast in {style}. "
            f"Give at least {FEWEST_CONTRASTING} that do, or plan for another --style.{hint}"
        )
    set_aside = left_out[left_out != ""].value_counts().sort_index()
    return Pairs(
        measures,
        "your pairs",
        texts=texts.loc[measures.index],
        set_aside={str(reason): int(count) for reason, count in set_aside.items()},
        validity=score_validity(log, style),
    )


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
    for kind in ("model", "authenticity", "style"):
        for side, column in zip("ab", sided_columns(table, kind, settings), strict=False):
            cells = table[column]
            plain[f"{kind}_{side}"] = as_text(cells) if kind == "model" else as_number(cells, decimal_comma)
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
    wanted = [
        f"{name}_{side}"
        for name in dict.fromkeys([*RESPONSE_MEASURES, *log.styles])
        for side in ("first", "second")
    ]
    measures = log.tested[[name for name in wanted if name in log.tested]].assign(contrasting=contrasting)
    return measures[~log.tested["item"].duplicated()]
