"""Find the sentinels among a log's judgments, by their texts and a plan's key."""

import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import JsonValue, TypeAdapter, ValidationError

from audit_helpers.bundled import bank_file
from audit_helpers.errors import InputError
from audit_helpers.reading.cells import hash_texts
from audit_helpers.reading.chats import USER
from audit_helpers.reading.messages import read_texts
from audit_helpers.scoring.texts import combine_keys, unordered_key
from audit_helpers.storage.addresses import place

SENTINEL = "a sentinel"
"""The `left_out` of a judgment on one."""
NO_KEY = (
    "The log holds sentinels, which are kept out of every test and training file. "
    "To get their verdict, give --config the audit.toml of their plan."
)
# A key fits if this share of the log's sentinels are its own, or this share of its own are in the log.
FITTING_SHARE = 0.9


@dataclass(frozen=True)
class Sentinel:
    kind: Literal["pure", "mirror"]
    prompt: str | list[dict[str, JsonValue]]
    styled: str
    plain: str
    slots: int = 0
    """How many it has in the plan's queue."""


@dataclass(frozen=True, kw_only=True)
class SentinelKey:
    """What only the auditor may know of a queue. It lists the whole bank."""

    format: Literal[1] = 1
    style: str
    tasks: int
    tasks_sha256: str
    sentinels: list[Sentinel]

    @property
    def share(self) -> float:
        """Of the queue's slots."""
        slots = sum(sentinel.slots for sentinel in self.sentinels)
        return slots / (slots + self.tasks)


def read_key(path: str) -> SentinelKey:
    remedy = "Restore it, or run the same plan again. If a newer rater-audit wrote it, upgrade."
    try:
        return TypeAdapter(SentinelKey).validate_json(place(path).read_bytes())
    except OSError as error:
        cause = f"the key to the sentinels cannot be read ({error.strerror})."
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"not a key to sentinels in format 1 ({' '.join(map(str, [*fault['loc'], fault['msg']]))})."
    raise InputError(cause, remedy, code="bad_key", file=str(place(path)))


@cache
def shipped_bank() -> list[Sentinel]:
    return [Sentinel(**pair) for pair in tomllib.loads(bank_file().read_text(encoding="utf-8"))["pairs"]]


def sentinel_columns(judgments: pd.DataFrame, key: SentinelKey | None) -> dict[str, pd.Series | np.ndarray]:
    """`left_out`, and for each sentinel its pair's number (`sentinel`), `mirror`, and `styled_side`,
    which is 1 where the item's first response is the styled one and -1 where its second is.

    The shipped bank is known without a key, so that it never reaches a training file. Empty if there are none.
    """
    known = [*(key.sentinels if key else ()), *shipped_bank()]
    which = np.full(len(judgments), -1)  # Each judgment's place in `known`.
    if "pair_key" in judgments:
        given = pd.DataFrame([vars(each) for each in known], dtype=object)
        texts = read_texts([(USER, given["prompt"])], [given["styled"], given["plain"]], exact=False).columns
        prompt, *replies = map(hash_texts, texts.values())
        styled, plain = (combine_keys(prompt, reply) for reply in replies)
        places = pd.Series(np.arange(len(known)), unordered_key(styled, plain))
        which = places[~places.index.duplicated()].reindex(judgments["pair_key"], fill_value=-1).to_numpy()
    found = which >= 0
    if key:
        _require_fit(key, which[found])
    if not found.any():
        return {}
    pair = pd.factorize(pd.Series([(each.styled, each.plain) for each in known]))[0]
    mirror = np.array([each.kind == "mirror" for each in known])
    return {
        "left_out": judgments["left_out"].mask(found, SENTINEL),
        "sentinel": np.where(found, pair[which], -1),
        "mirror": found & mirror[which],
        # An item's first response is the one with the lower key.
        "styled_side": np.where(styled[which] < plain[which], 1, -1) * found,
    }


def _require_fit(key: SentinelKey, found: np.ndarray) -> None:
    """The log may be a part of the plan's queue, or all of it with later queues beside it."""
    placed = {number for number, each in enumerate(key.sentinels) if each.slots}
    seen = set(found.tolist())
    if (shared := len(placed & seen)) and shared >= FITTING_SHARE * min(len(placed), len(seen)):
        return
    others = f", and {len(seen) - shared:,} that it did not" if len(seen) > shared else ""
    raise InputError(
        f"The key to the sentinels does not fit this log, which holds {shared:,} of the {len(placed):,} pairs "
        f"that the plan placed{others}.",
        "Give the audit.toml of the plan that this work came from, and a log with each task's prompt and both "
        "responses, unchanged.",
        code="wrong_key",
    )
