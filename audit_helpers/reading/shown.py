"""What raters were shown, where names alone do not give it away: chats, a lone response, an id, or which side."""

import re
from itertools import chain, product

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError, each_as
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_number, as_text, listed, refuse_first, share, texts_of
from audit_helpers.reading.chats import MODEL, SYSTEM, USER, sample_chats
from audit_helpers.reading.columns import Column
from audit_helpers.reading.flat import Flat
from audit_helpers.reading.layout import Layout, flag
from audit_helpers.reading.messages import read_texts
from audit_helpers.reading.names import SCREEN_WORDS, called

MOST_LOOKS = 2
"""A rater may be shown an item again as a check, but hardly more often than this."""
NAME_THE_ITEM = "If another column names the item, add --map item=COLUMN."
_SYSTEM_PROMPTS = ("system_prompt", "system_message", "system_instruction")
_RESPONSES = names.words("response completion answer output reply generation summary continuation candidate")
_RESPONSES += names.keys("resp assistant model_output model_response assistant_message")
_BY_A_MODEL = ("model", "assistant", "bot", "ai", "llm", "generated", "chatbot", "text")
_SENTENCE = re.compile(r"(?s).{15,}[.!。]$")
_SHARED_OPENING = 40
"""Two replies seldom agree in this many first characters."""
_FLAG_WORDS = names.words("swap swapped switch switched flip flipped reversed reverse inverted shuffled")


def lone_response(flat: Flat, layout: Layout) -> str | None:
    """The column that holds a row's only response, or else its whole conversation."""
    if "response" in layout.columns:
        return layout.columns["response"]
    qualified = [name for who, what in product(_BY_A_MODEL, _RESPONSES) for name in (who + what, what + who)]
    for column in called(layout.inputs(flat), (*_RESPONSES, *qualified, "text", "stimulus")):
        if column.is_filled and not column.holds_answers and (column.holds_chats or not column.holds_objects):
            return column.name
    return _chat_in(layout.inputs(flat), any_name=True)


def _chat_in(columns: list[Column], any_name: bool) -> str | None:
    likely = called(columns, (*names.CONVERSATIONS, "context")) + (columns if any_name else [])
    return next((column.name for column in likely if column.holds_chats), None)


def find_shown(flat: Flat, layout: Layout) -> None:
    """Once the answers are known: a rated text, the sides, the turns before the prompt, and what tells an item."""
    if layout.kind == "ratings":
        _find_rated_text(flat, layout)
    elif flat.sides_recorded:
        _find_swapped(flat, layout)
    if "prompt" not in layout.off:
        _find_context(flat, layout)
    response = layout.sided.get("response_a")
    has_texts = any(column.name == response and column.is_filled for column in flat.columns)
    if layout.is_open("item") and not has_texts:
        _find_item(flat, layout)
    if layout.responses and _are_undivided_chats(flat.table[list(layout.responses)].iloc[:50], layout):
        a, b = layout.responses
        layout.warnings.append(
            f'"{a}" and "{b}" seem to hold chats whose turns could not be told apart, so the styles may be '
            'scored wrongly. Save each as a list such as [{"role": "user", "content": "Hi"}, ...].'
        )


def _find_rated_text(flat: Flat, layout: Layout) -> None:
    """The response may be as short as "Yes", or have been taken for the prompt."""
    inputs = layout.inputs(flat)
    layout.adopt({"model": column} for column in called(inputs, names.MODELS))
    styles = called(inputs, ("authenticity", "style"))
    layout.adopt({column.stem: column} for column in styles if column.holds_numbers)
    if layout.is_open("response") and (response := lone_response(flat, layout)):
        layout.guess("response", response)
    layout.adopt({"response": column} for column in called(inputs, _RESPONSES) if column.is_filled)
    prompt = layout.columns.get("prompt")
    if prompt and layout.is_open("response") and not layout.is_given("prompt"):
        last_turns = [chat[-1] for chat in sample_chats(flat.table[prompt])]
        if names.stem(prompt) == "text" or any(turn.role == MODEL and turn.text for turn in last_turns):
            layout.guess("response", layout.columns.pop("prompt"))


def _find_context(flat: Flat, layout: Layout) -> None:
    """A system prompt and a chat's history, which come before the prompt or stand in for it."""
    inputs = layout.inputs(flat)
    # Under the name "system", a few words are more likely a model's name.
    bare = [column for column in called(inputs, ["system"]) if share(column.texts, _SENTENCE.match) > 0.5]
    for column in (called(inputs, _SYSTEM_PROMPTS) + bare)[:1]:
        layout.context[column.name] = SYSTEM
        layout.guesses.append(f'Read "{column.name}" as the system prompt.')
    prompt, response = layout.columns.get("prompt"), layout.sided.get("response_a")
    lacks_a_prompt = not prompt and response in flat.table and not sample_chats(flat.table[response])
    history = _chat_in(layout.inputs(flat), any_name=lacks_a_prompt)
    if history and prompt:
        layout.context[history] = USER
        layout.guesses.append(f'Read "{history}" as the turns before the prompt.')
    elif history:
        layout.guess("prompt", history)
    if prompt and "prompt" in layout.guessed and names.stem(prompt) == "instruction":
        layout.warnings += [
            f'The prompt is "{prompt}" alone, without "{column.name}". If raters saw both, join them in one '
            f"column; if not, add {flag('prompt', prompt)}."
            for column in called(layout.inputs(flat), ["input", "context"])
            if column.is_filled
        ]


def _are_undivided_chats(responses: pd.DataFrame, layout: Layout) -> bool:
    """Chats saved in an unknown way come out empty, or as two responses that open alike and have no prompt."""
    first, second = responses.iloc[:, 0], responses.iloc[:, 1]
    prompts, a, b = read_texts([], [first, second], exact=False).columns.values()
    opening = a.str[:_SHARED_OPENING]
    alike = (prompts == "") & (a != b) & (opening == b.str[:_SHARED_OPENING]) & opening.str.contains(" ")
    lost = (a + b == "") & (as_text(first) != "")
    may_hold_the_prompt = names.Name(str(first.name)).says(*names.CONVERSATIONS) or layout.is_open("prompt")
    return lost.mean() > 0.5 or (alike.mean() > 0.5 and may_hold_the_prompt)


def _find_item(flat: Flat, layout: Layout) -> None:
    """Without texts, an id that keeps to one prompt and its models names the item; else all that was shown."""
    table, inputs, plain = flat.table, layout.inputs(flat), layout.sided
    shown = texts_of(table, filter(None, map(plain.get, ("prompt", "model_a", "model_b"))))
    if "model_b" in plain:
        models = [plain["model_a"], plain["model_b"]]
        shown[models] = np.sort(shown[models].to_numpy(), axis=1)
    of_a_response = ("response_id", "message_id", "completion_id") if layout.kind == "ratings" else ()
    likely = called(inputs, (*names.synonyms("item"), *of_a_response))
    for column in likely + called(inputs, names.WEAK_ITEMS):
        ids = texts_of(table, [column.name])
        if ids.join(shown).drop_duplicates().duplicated(column.name).any():
            continue
        is_shared = texts_of(table, [column.name, plain["rater"]]).drop_duplicates().duplicated(column.name)
        if column not in likely and (looks := _looks(table, [column.name], layout)) > MOST_LOOKS:
            layout.warnings.append(
                f'"{column.name}" is named like an item\'s id, but each rater has each of its values about '
                f"{looks:,.0f} times, so it was not read as one. {NAME_THE_ITEM}"
            )
        elif column in likely or is_shared.any():
            layout.guess("item", column.name)
            return
    told_by = [name for name in table.columns if re.match(r"(?i)input[.:]", name)]
    texts = [column.name for column in inputs if not column.holds_numbers]
    told_by = told_by or list(chain(*layout.pairs(texts)))
    if told_by and not {"prompt", "model_a"} <= set(plain) and _looks(table, told_by, layout) <= MOST_LOOKS:
        layout.item_columns = told_by
        layout.guesses.append(f"Read rows as one item where they agree in {listed(told_by)}.")


def _looks(table: pd.DataFrame, columns: list[str], layout: Layout) -> float:
    """How many rows a rater has for the usual item, if these columns tell the items apart."""
    keys = [column for name, column in layout.columns.items() if name in ("rater", "dimension")]
    return float(texts_of(table, [*keys, *columns]).value_counts().median())


def _find_swapped(flat: Flat, layout: Layout) -> None:
    """Only a column named swapped is taken on trust: with any other, true may mean something else."""
    for column in layout.free(flat) if layout.is_open("swapped") else ():
        if column.stem == "swapped" and column.holds_flags:
            layout.guess("swapped", column.name)
            break
        if _may_tell_the_side(column, layout) and not layout.settings.sides_unknown:
            raise InputError(
                f'"{column.name}" may say which pairs were shown the other way round.',
                "Map it as swapped if it tells where the rater saw b first, or map none if a and b are as shown.",
                code="swapped_in_doubt",
                readings=[*each_as("swapped", (column.name, "")), {"sides_unknown": True}],
            )


def _may_tell_the_side(column: Column, layout: Layout) -> bool:
    values = set(map(names.key, column.texts))
    is_of_the_screen = column.says(*SCREEN_WORDS, "position", "side") and not layout.is_by_screen
    if is_of_the_screen and column.says("model") and "model_a" in layout.columns and column.texts:
        return not column.holds_numbers and not column.holds_flags
    holds_sides = values <= {"a", "b", "ab", "ba"} and not (column.role or column.says("answer"))
    is_named = column.says("a", "b") or holds_sides
    is_named = column.is_an_order_shown or (is_of_the_screen and is_named)
    is_named |= column.stem == "swapped" or (column.holds_flags and column.says(*_FLAG_WORDS))
    return len(values) == 2 and (is_named or values == {"ab", "ba"})


def read_swapped(cells: pd.Series, shown: pd.DataFrame) -> pd.Series:
    """True where b was first. A cell may be a flag, the order ("BA"), a response, its model, or a side."""
    name, texts = names.Name(str(cells.name)), as_text(cells)
    for side in "ab" if "model_b" in shown and name.says("model") else "":
        texts = texts.mask(texts == shown[f"model_{side}"], side)
    sides = dict.fromkeys(("a", "ab", "left", "first"), 0) | dict.fromkeys(("b", "ba", "right", "second"), 1)
    flags = as_number(texts.str.replace(r"[^\w.-]", "", regex=True), words=sides)
    is_other = flags.notna() & ~flags.isin([0, 1])
    refuse_first(is_other, cells, "but must be true where b was first, else false.")
    # A name may turn its cells' meaning round, as right_response, b_position and a_on_left each do once.
    turns = name.says("b") + name.says("right", "second") + (name.says("a", "b") and name.says(*SCREEN_WORDS))
    return (flags + turns) % 2 == 1
