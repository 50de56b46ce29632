"""What raters were shown, where names alone do not give it away: chats, a lone response, an id, or which side."""

import re
from itertools import chain, product

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import contents, names
from audit_helpers.reading.cells import as_text, is_filled, sample, share, texts_of
from audit_helpers.reading.chats import MODEL, SYSTEM, USER, sample_chats
from audit_helpers.reading.contents import holds_answers, holds_numbers, holds_prose
from audit_helpers.reading.layout import SIDED, Layout, each_as, flag, listed, style_columns
from audit_helpers.reading.messages import read_texts
from audit_helpers.reading.result import EXACT, HASHED, OWN

MOST_LOOKS = 2
"""A rater may be shown an item again as a check, but hardly more often than this."""
_SYSTEM_PROMPTS = ("system_prompt", "system_message", "system_instruction")
_RESPONSES = names.words("response completion answer output reply generation summary continuation candidate")
_RESPONSES += names.keys("resp assistant model_output model_response assistant_message")
_BY_A_MODEL = ("model", "assistant", "bot", "ai", "llm", "generated", "chatbot", "text")
_SENTENCE = re.compile(r"(?s).{15,}[.!。]$")
_SHARED_OPENING = 40
"""Two replies seldom agree in this many first characters."""
_FLAG_WORDS = names.words("swap swapped switch switched flip flipped reversed reverse inverted shuffled")
_ORDER_NAMES = names.keys("shown_first first_shown b_first a_position position_a a_side shown_left left_is")


def lone_response(table: pd.DataFrame, layout: Layout) -> str | None:
    """The column that holds a row's only response, or else its whole conversation."""
    if "response" in layout.columns:
        return layout.columns["response"]
    qualified = [name for who, what in product(_BY_A_MODEL, _RESPONSES) for name in (who + what, what + who)]
    for column in layout.free(table, (*_RESPONSES, *qualified, "text", "stimulus")):
        if is_filled(table[column]) and not holds_answers(table[column], layout.spellings):
            return column
    return _chat_in(table, layout, any_name=True)


def _chat_in(table: pd.DataFrame, layout: Layout, any_name: bool) -> str | None:
    columns = layout.free(table, (*names.CONVERSATIONS, "context")) + (layout.free(table) if any_name else [])
    return next((column for column in columns if sample_chats(table[column])), None)


def _find_rated_text(table: pd.DataFrame, layout: Layout) -> None:
    """The response may be as short as "Yes", or have been taken for the prompt."""
    for kind in ("model", "authenticity", "style"):
        for column in layout.free(table, names.MODELS if kind == "model" else [kind])[:1]:
            if layout.is_open(kind) and (kind == "model" or holds_numbers(table[column])):
                layout.guess(kind, column)
    if not layout.is_open("response"):
        return
    named = [own for own in layout.free(table, _RESPONSES) if is_filled(table[own])]
    if response := lone_response(table, layout) or next(iter(named), None):
        layout.guess("response", response)
    elif (prompt := layout.columns.get("prompt")) and not layout.is_given("prompt"):
        chats = sample_chats(table[prompt])
        if names.stem(prompt) == "text" or any(chat[-1].role == MODEL and chat[-1].text for chat in chats):
            layout.guess("response", layout.columns.pop("prompt"))


def find_shown(table: pd.DataFrame, layout: Layout) -> None:
    """Once the answers are known: a rated text, the turns before the prompt, and what tells the items apart."""
    if layout.kind == "ratings":
        _find_rated_text(table, layout)
    if "prompt" not in layout.off:
        _find_context(table, layout)
    response = layout.sided().get("response_a")
    has_texts = response and (response not in table or is_filled(table[response]))
    if layout.is_open("item") and not has_texts:
        _find_item(table, layout)
    if not response and layout.settings.columns.keys().isdisjoint(("response_a", "response")):
        prose = [column for column in layout.free(table) if holds_prose(table[column])]
        flags = [f"{flag('response_a', a)} {flag('response_b', b)}" for a, b in layout.pairs(prose)]
        if flags := [flag("response", own) for own in prose] if layout.kind == "ratings" else flags:
            remedy = f"If that is wrong, add {' or '.join(flags[:3])}."
            layout.warnings.append(f"No column was read as a response, so no style can be scored. {remedy}")
    _warn_of_undivided_chats(table, layout)


def _find_context(table: pd.DataFrame, layout: Layout) -> None:
    """A system prompt and a chat's history, which come before the prompt or stand in for it."""
    # Under the name "system", a few words are more likely a model's name.
    bare = layout.free(table, ["system"])
    bare = [own for own in bare if share(sample(table[own], 50), _SENTENCE.match) > 0.5]
    for column in [*layout.free(table, _SYSTEM_PROMPTS), *bare][:1]:
        layout.context[column] = SYSTEM
        layout.other_guesses.append(f'Read "{column}" as the system prompt.')
    prompt, response = layout.columns.get("prompt"), layout.sided().get("response_a")
    history = _chat_in(table, layout, not prompt and response in table and not sample_chats(table[response]))
    if history and prompt:
        layout.context[history] = USER
        layout.other_guesses.append(f'Read "{history}" as the turns before the prompt.')
    elif history:
        layout.guess("prompt", history)
    if prompt and "prompt" in layout.guessed and names.stem(prompt) == "instruction":
        layout.warnings += [
            f'The prompt is "{prompt}" alone, without "{own}". If raters saw both, join them in one column; '
            f"if not, add {flag('prompt', prompt)}."
            for own in layout.free(table, ["input", "context"])
            if is_filled(table[own])
        ]


def _warn_of_undivided_chats(table: pd.DataFrame, layout: Layout) -> None:
    """Chats saved in an unknown way come out empty, or as two responses that open alike and have no prompt."""
    columns = [own for own in layout.response_columns() or () if own in table]
    if len(columns) < 2:
        return
    top = table[columns].iloc[:50]
    prompts, a, b = read_texts([], [top[own] for own in columns], exact=False).columns.values()
    opening = a.str[:_SHARED_OPENING]
    alike = (prompts == "") & (a != b) & (opening == b.str[:_SHARED_OPENING]) & opening.str.contains(" ")
    lost = (a + b == "") & (as_text(top[columns[0]]) != "")
    are_chats = any(word in names.CONVERSATIONS for word in names.words(columns[0]))
    has_prompt = not layout.is_open("prompt")
    if lost.mean() > 0.5 or (alike.mean() > 0.5 and (are_chats or not has_prompt)):
        layout.warnings.append(
            f'"{columns[0]}" and "{columns[1]}" seem to hold chats whose turns could not be told apart, so the '
            'styles may be scored wrongly. Save each as a list such as [{"role": "user", "content": "Hi"}, ...].'
        )


def _find_item(table: pd.DataFrame, layout: Layout) -> None:
    """Without texts, an id that keeps to one prompt and its models names the item; else all that was shown."""
    columns = layout.sided()
    shown = texts_of(table, [columns[name] for name in ("prompt", "model_a", "model_b") if name in columns])
    if (a := columns.get("model_a")) in shown and (b := columns.get("model_b")) in shown:
        shown[[a, b]] = np.sort(shown[[a, b]].to_numpy(), axis=1)
    of_a_response = ("response_id", "message_id", "completion_id") if layout.kind == "ratings" else ()
    likely = layout.free(table, (*names.synonyms("item"), *of_a_response))
    for column in likely + layout.free(table, names.WEAK_ITEMS):
        if texts_of(table, [column]).join(shown).drop_duplicates()[column].duplicated().any():
            continue
        raters = texts_of(table, [column, columns["rater"]]).drop_duplicates()
        if column not in likely and (looks := _looks(table, [column], layout)) > MOST_LOOKS:
            layout.warnings.append(
                f'"{column}" is named like an item\'s id, but each rater has each of its values about {looks:,.0f} '
                "times, so it was not read as one. If another column names the item, add --map item=COLUMN."
            )
        elif column in likely or raters[column].duplicated().any():
            layout.guess("item", column)
            return
    inputs = [column for column in table.columns if re.match(r"input[.:]", column, re.IGNORECASE)]
    pairs = [pair for pair in layout.pairs(layout.free(table)) if not holds_numbers(table[pair[0]])]
    inputs = inputs or list(chain(*pairs))
    if inputs and not {"prompt", "model_a"} <= set(columns) and _looks(table, inputs, layout) <= MOST_LOOKS:
        layout.item_columns = inputs
        layout.other_guesses.append(f"Read rows as one item where they agree in {listed(inputs)}.")


def _looks(table: pd.DataFrame, columns: list[str], layout: Layout) -> float:
    """How many rows a rater has for the usual item, if these columns tell the items apart."""
    keys = [own for name, own in layout.columns.items() if name in ("rater", "dimension")]
    return float(texts_of(table, [*keys, *columns]).value_counts().median())


def find_swapped(table: pd.DataFrame, layout: Layout) -> None:
    """Only a column named swapped is taken on trust: with any other, true may mean something else."""
    for column in layout.free(table):
        values = set(map(names.key, sample(table[column])))
        is_flag = values <= {"true", "false", "yes", "no", "y", "n", "1", "0"}
        if is_flag and names.stem(column) == "swapped" and layout.is_open("swapped"):
            layout.guess("swapped", column)
        if not layout.is_open("swapped") or layout.settings.sides_unknown or len(values) < 2:
            continue
        is_named = (is_flag and {*names.words(column)} & {*_FLAG_WORDS}) or names.stem(column) == "swapped"
        if is_named or names.stem(column) in (*_ORDER_NAMES, *names.DISPLAY_ORDERS) or values == {"ab", "ba"}:
            raise InputError(
                f'"{column}" may say which pairs were shown the other way round.',
                "Map it as swapped if it tells where the rater saw b first, or map none if a and b are as shown.",
                code="swapped_in_doubt",
                readings=[*each_as("swapped", (column, "")), {"sides_unknown": True}],
            )
    # Where the responses' columns are named for the screen too, the answers refer to those.
    by_place = {"left", "first"}
    if "swapped" in layout.columns and by_place.isdisjoint(names.words(layout.columns.get("response_a", ""))):
        answers = by_place.intersection(map(str.lower, sample(table[next(iter(layout.choices.values()))])))
        if answers and not layout.spellings.declared(answer := max(answers)):
            raise InputError(
                f'an answer of "{answer}" may mean response a, or the side of the screen, where b was shown first.',
                "If it means the screen, exchange the answers in the swapped rows.",
                code="swapped_in_doubt",
                readings=[{"choices": {answer: "a"}}, *each_as("swapped", [""])],
            )


def as_seen(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """The rows with a and b exchanged where `swapped` is true."""
    swapped = rows["swapped"].to_numpy()
    turned: dict[str, pd.Series] = {"_strength": rows["_strength"] * np.where(swapped, -1, 1)}
    for name in rows.columns.intersection(["choice", *contents.ROLES]):
        turned[name] = rows[name].mask(swapped, rows[name].replace({"a": "b", "b": "a"}).array)
    ends = ("", EXACT, HASHED)
    pairs = [(f"{name}_a{end}", f"{name}_b{end}") for name, end in product((*SIDED, "score"), ends)]
    own = layout.pairs(name.removeprefix(OWN) for name in rows.columns if name.startswith(OWN))
    styles = [two for two in style_columns(layout.settings) if len(two) == 2]
    pairs += [(OWN + a, OWN + b) for a, b in (*own, *styles)]
    for name_a, name_b in [pair for pair in pairs if pair[0] in rows and pair[1] in rows]:
        a, b = rows[name_a], rows[name_b]
        if a.dtype != b.dtype:
            a, b = (as_text(cells) if name_a.startswith(OWN) else cells.astype(object) for cells in (a, b))
        turned[name_a], turned[name_b] = a.mask(swapped, b.array), b.mask(swapped, a.array)
    return rows.assign(**turned)
