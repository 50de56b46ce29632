"""Any table with a row per judgment."""

import numpy as np
import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text
from audit_helpers.reading.formats.base import RESERVED, Flat, Format, spread_objects
from audit_helpers.settings import Settings

_WINS = set(names.words("winner wins win won preferred chosen selected better best"))
_NOUNS = {"is", "model", *names.lone_names("response")}
_TRUE = ("true", "yes", "1", "1.0")


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = spread_objects(batch.drop(columns=list(RESERVED), errors="ignore"))
    mapped = [settings.columns.get(name, "") for name in ("choice", "score_a")]
    if names.named(table.columns, (*filter(None, mapped), *names.synonyms("choice"), *names.WEAK_CHOICES)):
        return Flat(table)
    return Flat(_with_one_winner(table))


def _with_one_winner(table: pd.DataFrame) -> pd.DataFrame:
    """Join flags such as winner_model_a, winner_model_b and winner_tie into one column of choices."""
    for (a, b), (shared, _) in names.paired(tuple(table.columns)).items():
        words = set(names.words(shared)) - _NOUNS
        if not words or not words <= _WINS:
            continue
        ties = [column for column in table.columns if set(names.words(column)) - _WINS == {"tie"}][:1]
        cells = [as_text(table[column]).str.lower() for column in (a, b, *ties)]
        if all(flags.isin([*_TRUE, "false", "no", "0", "0.0", ""]).all() for flags in cells):
            won_a, won_b, *tied = (flags.isin(_TRUE) for flags in cells)
            # With no column for a tie, two noes are one.
            tie = (won_a & won_b) | (tied[0] if tied else ~won_a & ~won_b & (cells[0] != ""))
            winner = np.select([tie, won_a, won_b], ["tie", "a", "b"], "")
            return table.drop(columns=[a, b, *ties]).assign(winner=winner)
    return table


FORMAT = Format("plain", lambda batch: True, _flatten)
