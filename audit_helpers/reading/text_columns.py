"""Find the columns of texts whose names alone do not give them away: chats, a lone response, a rationale."""

import pandas as pd

from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text, holds_prose, is_filled, sample, share
from audit_helpers.reading.chats import MODEL, SYSTEM, USER, sample_chats
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.layout import Layout, flag
from audit_helpers.reading.messages import read_texts
from audit_helpers.reading.rating_scales import parse_rating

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


def lone_response(table: pd.DataFrame, layout: Layout) -> str | None:
    """The column that holds a row's only response, or else its whole conversation."""
    if "response" in layout.columns:
        return layout.columns["response"]
    free = layout.free(table)
    qualified = [
        form.format(who, what) for who in _BY_A_MODEL for what in _RESPONSES for form in ("{}_{}", "{1}_{0}")
    ]
    spellings = Spellings({})
    for column in names.named(free, (*_RESPONSES, *qualified, "text")):
        texts = sample(table[column], 50)
        if texts and share(texts, lambda text: _is_an_answer(text, spellings)) < 0.5:
            return column
    return next((column for column in _likeliest_chats(free) if sample_chats(table[column])), None)


def find_rated_text(table: pd.DataFrame, layout: Layout) -> None:
    """Once the ratings are known: the response may be as short as "Yes", or have been taken for the prompt."""
    if not layout.is_open("response"):
        return
    named = [own for own in names.named(layout.free(table), _RESPONSES) if is_filled(table[own])]
    if column := lone_response(table, layout) or next(iter(named), None):
        layout.guess("response", column)
    elif (prompt := layout.columns.get("prompt")) and "prompt" not in layout.given:
        chats = sample_chats(table[prompt])
        if names.stem(prompt) == "text" or any(chat[-1].role == MODEL and chat[-1].text for chat in chats):
            layout.guess("response", layout.columns.pop("prompt"))


def _is_an_answer(text: str, spellings: Spellings) -> bool:
    """A column called response may hold the rater's."""
    return len(text) <= 25 and (parse_rating(text) is not None or spellings.meaning(text) is not None)


def _likeliest_chats(columns: list[str]) -> list[str]:
    return list(dict.fromkeys([*names.named(columns, (*names.CONVERSATIONS, "context")), *columns]))


def find_context(table: pd.DataFrame, layout: Layout) -> None:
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


def find_rationale(table: pd.DataFrame, layout: Layout) -> None:
    if not layout.is_open("rationale"):
        return
    for column in names.named(layout.free(table), names.synonyms("rationale")):
        # Under another name, it may hold a code picked from a list.
        if names.stem(column) == "rationale" or any(" " in text for text in sample(table[column])):
            layout.guess("rationale", column)
            return


def warn_of_undivided_chats(table: pd.DataFrame, layout: Layout) -> None:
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


def warn_of_unread_responses(table: pd.DataFrame, layout: Layout) -> None:
    if "response_a" in layout.sided() or {"response_a", "response"} & layout.turned_off:
        return
    prose = [column for column in layout.free(table) if holds_prose(table[column])]
    if layout.kind == "ratings" and not layout.scores:
        flags = [flag("response", column) for column in prose]
    else:
        flags = [f"{flag('response_a', a)} {flag('response_b', b)}" for a, b in layout.pairs(prose)]
    if flags:
        layout.warnings.append(
            "No column was read as a response, so no style can be scored. "
            f"If that is wrong, add {' or '.join(flags[:3])}."
        )
