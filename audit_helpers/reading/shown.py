"""Find what raters were shown, where names alone do not give it away: chats, a lone response, or only an id."""

import re

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text, holds_prose, is_filled, sample, share
from audit_helpers.reading.chats import MODEL, SYSTEM, USER, sample_chats
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.contents import holds_answers, holds_numbers
from audit_helpers.reading.layout import Layout, flag, listed
from audit_helpers.reading.messages import read_texts

MOST_LOOKS = 2
"""A rater may be shown an item again as a check, but hardly more often than this."""
_SYSTEM_PROMPTS = ("system_prompt", "system_message", "system_instruction")
_RESPONSES = (
    *("response", "completion", "answer", "output", "reply", "generation", "summary", "continuation"),
    *("candidate", "resp", "assistant", "model_output", "model_response", "assistant_message"),
)
_BY_A_MODEL = ("model", "assistant", "bot", "ai", "llm", "generated", "chatbot", "text")
_SHARED_OPENING = 40
"""Two replies seldom agree in this many first characters."""


def find_paired_chats(table: pd.DataFrame, layout: Layout) -> None:
    """Two columns of chats, one for each side, are the responses under any name."""
    if layout.is_open("response_a") and layout.is_open("response_b"):
        for a, b in layout.pairs(layout.free(table)):
            if sample_chats(table[a]) and sample_chats(table[b]):
                layout.guess("response_a", a)
                layout.guess("response_b", b)
                return


def lone_response(table: pd.DataFrame, layout: Layout, spellings: Spellings) -> str | None:
    """The column that holds a row's only response, or else its whole conversation."""
    if "response" in layout.columns:
        return layout.columns["response"]
    free = layout.free(table)
    qualified = [
        form.format(who, what) for who in _BY_A_MODEL for what in _RESPONSES for form in ("{}_{}", "{1}_{0}")
    ]
    for column in names.named(free, (*_RESPONSES, *qualified, "text", "stimulus")):
        if is_filled(table[column]) and not holds_answers(table[column], spellings):
            return column
    return next((column for column in _likeliest_chats(free) if sample_chats(table[column])), None)


def find_rated_text(table: pd.DataFrame, layout: Layout, spellings: Spellings) -> None:
    """Once the ratings are known: the response may be as short as "Yes", or have been taken for the prompt."""
    for kind in ("model", "authenticity", "style"):
        for column in names.named(layout.free(table), names.lone_names(kind))[:1]:
            if layout.is_open(kind) and (kind == "model" or holds_numbers(table[column])):
                layout.guess(kind, column)
    if not layout.is_open("response"):
        return
    named = [own for own in names.named(layout.free(table), _RESPONSES) if is_filled(table[own])]
    if response := lone_response(table, layout, spellings) or next(iter(named), None):
        layout.guess("response", response)
    elif (prompt := layout.columns.get("prompt")) and "prompt" not in layout.given:
        chats = sample_chats(table[prompt])
        if names.stem(prompt) == "text" or any(chat[-1].role == MODEL and chat[-1].text for chat in chats):
            layout.guess("response", layout.columns.pop("prompt"))


def _likeliest_chats(columns: list[str]) -> list[str]:
    return list(dict.fromkeys([*names.named(columns, (*names.CONVERSATIONS, "context")), *columns]))


def find_shown(table: pd.DataFrame, layout: Layout) -> None:
    """Once the answers are known: the turns before the prompt, and what tells the items apart."""
    _find_context(table, layout)
    _find_item(table, layout)
    _warn_of_unread_responses(table, layout)
    _warn_of_undivided_chats(table, layout)


def _find_context(table: pd.DataFrame, layout: Layout) -> None:
    """A system prompt and a chat's history, which come before the prompt or stand in for it."""
    if "prompt" in layout.off:
        return
    # Under the name "system", a few words are more likely a model's name.
    bare = [own for own in names.named(layout.free(table), ["system"]) if _holds_sentences(table[own])]
    for column in [*names.named(layout.free(table), _SYSTEM_PROMPTS), *bare][:1]:
        layout.context[column] = SYSTEM
        layout.other_guesses.append(f'Read "{column}" as the system prompt.')
    free = layout.free(table)
    candidates = names.named(free, (*names.CONVERSATIONS, "context"))
    response = layout.sided().get("response_a")
    if "prompt" not in layout.columns and response in table and not sample_chats(table[response]):
        candidates = _likeliest_chats(free)
    history = next((column for column in candidates if sample_chats(table[column])), None)
    if history and "prompt" in layout.columns:
        layout.context[history] = USER
        layout.other_guesses.append(f'Read "{history}" as the turns before the prompt.')
    elif history:
        layout.guess("prompt", history)
    prompt = layout.columns.get("prompt", "")
    if "prompt" in layout.guessed and names.stem(prompt) == "instruction":
        layout.warnings += [
            f'The prompt is "{prompt}" alone, without "{own}". If raters saw both, join them in one column; '
            f"if not, add {flag('prompt', prompt)}."
            for own in names.named(layout.free(table), ["input", "context"])
            if is_filled(table[own])
        ]


def _holds_sentences(cells: pd.Series) -> bool:
    return share(sample(cells, 50), lambda text: text.endswith((".", "!", "。")) and len(text) > 15) > 0.5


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
    has_prompt = "prompt" in layout.columns or "prompt" in layout.turned_off
    if lost.mean() > 0.5 or (alike.mean() > 0.5 and (are_chats or not has_prompt)):
        layout.warnings.append(
            f'"{columns[0]}" and "{columns[1]}" seem to hold chats whose turns could not be told apart, so the '
            'styles may be scored wrongly. Save each as a list such as [{"role": "user", "content": "Hi"}, ...].'
        )


def _warn_of_unread_responses(table: pd.DataFrame, layout: Layout) -> None:
    if "response_a" in layout.sided() or {"response_a", "response"} & layout.turned_off:
        return
    prose = [column for column in layout.free(table) if holds_prose(table[column])]
    if layout.kind == "ratings":
        flags = [flag("response", column) for column in prose]
    else:
        flags = [f"{flag('response_a', a)} {flag('response_b', b)}" for a, b in layout.pairs(prose)]
    if flags:
        layout.warnings.append(
            "No column was read as a response, so no style can be scored. "
            f"If that is wrong, add {' or '.join(flags[:3])}."
        )


def _find_item(table: pd.DataFrame, layout: Layout) -> None:
    """Texts name an item best; else an id that keeps to one prompt and its models; else all that was shown."""
    columns = layout.sided()
    has_texts = "response_a" in columns and (
        columns["response_a"] not in table or is_filled(table[columns["response_a"]])
    )
    if has_texts or not layout.is_open("item"):
        return
    if column := _item_id(table, layout):
        layout.guess("item", column)
    elif not {"prompt", "model_a"} <= set(columns):
        free = layout.free(table)
        shown = [column for column in table.columns if re.match(r"input[.:]", column, re.IGNORECASE)]
        if not shown:
            pairs = [pair for pair in layout.pairs(free) if not holds_numbers(table[pair[0]])]
            shown = [own for pair in pairs for own in pair]
        if shown and _looks(table, shown, layout) <= MOST_LOOKS:
            layout.item_columns = shown
            layout.other_guesses.append(f"Read rows as one item where they agree in {listed(shown)}.")


def _item_id(table: pd.DataFrame, layout: Layout) -> str | None:
    shown = {
        name: as_text(table[own])
        for name, own in layout.sided().items()
        if name in ("prompt", "model_a", "model_b") and own in table
    }
    if "model_a" in shown and "model_b" in shown:
        a, b = shown["model_a"], shown["model_b"]
        shown["model_a"], shown["model_b"] = a.where(a < b, b), b.where(a < b, a)
    likely = names.named(layout.free(table), names.synonyms("item"))
    if layout.kind == "ratings":
        likely += names.named(layout.free(table), ("response_id", "message_id", "completion_id"))
    raters = as_text(table[layout.columns["rater"]]).array
    for column in likely + names.named(layout.free(table), names.WEAK_ITEMS):
        ids = pd.DataFrame({"id": as_text(table[column]).array})
        contents = ids.assign(**{name: cells.array for name, cells in shown.items()}).drop_duplicates()
        if contents["id"].duplicated().any():
            continue
        if column in likely:
            return column
        if (looks := _looks(table, [column], layout)) > MOST_LOOKS:
            layout.warnings.append(
                f'"{column}" is named like an item\'s id, but each rater has each of its values about {looks:,.0f} '
                f"times, so it was not read as one. If another column names the item, add {flag('item', 'COLUMN')}."
            )
        elif ids.assign(rater=raters).drop_duplicates()["id"].duplicated().any():
            return column
    return None


def _looks(table: pd.DataFrame, columns: list[str], layout: Layout) -> float:
    """How many rows a rater has for the usual item, if these columns tell the items apart."""
    keys = [own for name, own in layout.columns.items() if name in ("rater", "dimension") and own in table]
    cells = pd.DataFrame({own: as_text(table[own]).array for own in (*keys, *columns)})
    return float(cells.value_counts().median())
