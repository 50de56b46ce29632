"""Read the tables that a plan starts from: the user's tasks, and their bank of sentinels."""

import re
from pathlib import Path

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.sentinels import Sentinel
from audit_helpers.reading import names
from audit_helpers.reading.cells import BadCell, as_text, refuse_first
from audit_helpers.reading.chats import MAY_BE_A_CHAT, SYSTEM, USER, sample_chats
from audit_helpers.reading.files import RawFile, open_file
from audit_helpers.reading.layout import listed
from audit_helpers.reading.messages import read_texts
from audit_helpers.reading.result import EXACT
from audit_helpers.settings import Settings

TEXTS = ("prompt", "response_a", "response_b")
BANK_COLUMNS = ("kind", "prompt", "styled", "plain")
FEWEST_OF_A_KIND = 10


def read_tasks(path: str | Path, settings: Settings) -> tuple[pd.DataFrame, RawFile]:
    """A row a task: the user's other columns, then TEXTS, each a string or a chat's list of messages.

    The index is the file's own numbering.
    """
    file = open_file(Path(path).expanduser(), settings)
    try:
        return _with_plain_texts(_whole(file), settings), file
    except InputError as error:
        raise file.locate(error) from None


def _whole(file: RawFile) -> pd.DataFrame:
    table = pd.concat(list(file.batches) or [pd.DataFrame()])
    if table.empty:
        raise InputError("it holds no pairs.", "Give a row for each, under a header.")
    return table


def _with_plain_texts(table: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    if "data" in table and isinstance(table["data"].iloc[0], dict):  # as Label Studio imports them
        table = pd.DataFrame(table["data"].tolist(), table.index, dtype=object)
    sides = sided_columns(table, "response", settings) or names.named(table.columns, ("chosen", "rejected"))
    if len(sides) != 2:
        raise InputError(
            "it needs the columns response_a and response_b: a queue of ratings, with one response a task, cannot "
            "be planned.",
            f"If two of these hold the responses, name them with --map: {listed(table.columns)}.",
        )
    if third := names.named(table.columns, [names.key(sides[1])[:-1] + end for end in ("c", "3")]):
        raise InputError(f'it has a third response, "{third[0]}", and only a queue of pairs can be planned.')
    context = _context_columns(table.drop(columns=sides), settings)
    texts = _as_they_came(table, context, sides)
    if (texts["prompt"] == "").all():
        raise InputError(
            f"it has no prompts. Name their column prompt; the columns are {listed(table.columns)}."
        )
    if ((texts["response_a"] == "") | (texts["response_b"] == "")).all():
        raise InputError("no row holds response_a and response_b.", "Fill in those columns.")
    return table.drop(columns=[*sides, *context]).assign(**texts)


def _as_they_came(table: pd.DataFrame, context: dict[str, str], sides: list[str]) -> pd.DataFrame:
    """Most queues hold three plain texts a task, which need no dividing into turns."""
    cells, may_be_a_chat = table[[*context, *sides]], re.compile(MAY_BE_A_CHAT).match
    if list(context.values()) == [USER] and not any(
        type(cell) is not str or may_be_a_chat(cell) for name in cells for cell in cells[name].tolist()
    ):
        return cells.set_axis(TEXTS, axis=1)
    spoken = [(role, table[column]) for column, role in context.items()]
    texts = read_texts(spoken, [table[column] for column in sides], exact=True).columns
    return pd.DataFrame({name: texts[name + EXACT] for name in TEXTS})


def sided_columns(table: pd.DataFrame, kind: str, settings: Settings) -> list[str]:
    """The two columns of responses, models or scores, by --map or by any names that a log may use."""
    mapped = [names.find(table.columns, settings.columns.get(f"{kind}_{side}", "")) or "" for side in "ab"]
    options = [mapped, *(names.named(table.columns, two) for two in names.side_names(kind))]
    return next((two for two in options if len(two) == 2 and all(two)), [])


def _context_columns(table: pd.DataFrame, settings: Settings) -> dict[str, str]:
    """Those that come before the responses, in order, each with who speaks in it."""
    mapped = names.find(table.columns, settings.columns.get("prompt", ""))
    prompt = [mapped] if mapped else names.named(table.columns, names.synonyms("prompt"))[:1]
    system = names.named(table.columns, ("system_prompt", "system_message", "system_instruction"))[:1]
    history = [own for own in names.named(table.columns, names.CONVERSATIONS) if sample_chats(table[own])]
    return dict.fromkeys(system, SYSTEM) | dict.fromkeys([*history[:1], *prompt], USER)


def read_bank(path: str | Path, settings: Settings) -> list[Sentinel]:
    """The user's own sentinels, from any table with BANK_COLUMNS."""
    file = open_file(Path(path).expanduser(), Settings(encoding=settings.encoding))
    try:
        return _as_sentinels(_whole(file))
    except InputError as error:
        raise file.locate(error) from None


def _as_sentinels(table: pd.DataFrame) -> list[Sentinel]:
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
    replies = pd.Series(
        map(frozenset, zip(texts["prompt"], bank["styled"], bank["plain"], strict=True)), bank.index
    )
    if replies.duplicated().any():
        raise BadCell(replies.duplicated().idxmax(), "it repeats an earlier pair.", "Delete one of the two.")
    return [Sentinel(*row) for row in bank.itertuples(index=False)]


def require_enough(bank: list[Sentinel], name: str) -> None:
    pure = sum(sentinel.kind == "pure" for sentinel in bank)
    if min(pure, len(bank) - pure) < FEWEST_OF_A_KIND:
        raise InputError(
            f"the bank has too few pairs: {pure} pure and {len(bank) - pure} mirror, apart from any that are tasks.",
            f"Give at least {FEWEST_OF_A_KIND} of each kind. It takes both to tell a change of taste from noise.",
            file=name,
        )
