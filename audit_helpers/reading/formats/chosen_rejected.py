"""Files with a chosen and a rejected response, which do not say on which side each was shown."""

import zlib

import pandas as pd

from audit_helpers.reading import messages, names
from audit_helpers.reading.formats.base import Flat, Format, has, respell
from audit_helpers.settings import Settings


def _recognises(batch: pd.DataFrame) -> bool:
    return has(batch, "chosen", "rejected") and not names.has_responses(batch.columns)


def _flatten(batch: pd.DataFrame, settings: Settings) -> Flat:
    table = respell(batch, "chosen", "rejected")
    chosen, rejected = table["chosen"].astype(object), table["rejected"].astype(object)
    # An order that depends on the texts alone, so that it tells nothing of the choice.
    first = messages.responses(chosen).map(_checksum) <= messages.responses(rejected).map(_checksum)
    for kind in ("model", "authenticity", "style"):
        sides = [
            names.named(table.columns, (f"{side}_{kind}", f"{kind}_{side}"))
            for side in ("chosen", "rejected")
        ]
        if all(sides):
            won, lost = (table[found[0]].astype(object) for found in sides)
            table[f"{kind}_a"], table[f"{kind}_b"] = won.where(first, lost), lost.where(first, won)
    table = table.drop(columns=["chosen", "rejected"]).assign(
        response_a=chosen.where(first, rejected),
        response_b=rejected.where(first, chosen),
        choice=first.map({True: "a", False: "b"}),
    )
    return Flat(table, {"choice": "choice"}, ("choice",), sides_recorded=False)


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


FORMAT = Format("chosen and rejected", _recognises, _flatten)
