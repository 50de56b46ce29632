"""Take texts however they are given, and hand each distinct one to a scorer once, without a model's thinking."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.errors import InputError
from audit_helpers.reading.text_bytes import rows_holding, to_arrow

Texts: TypeAlias = str | Iterable[str | None] | pd.Series
Scores: TypeAlias = Mapping[str, np.ndarray]

BATCH_SIZE = 20_000


def as_texts(texts: Texts) -> pd.Series:
    """A Series of strings with missing values empty. A Series keeps its index; a lone string is one text."""
    if isinstance(texts, str) or texts is None:
        texts = [texts]
    if isinstance(texts, pd.DataFrame):
        raise InputError("The texts are a whole table.", "Pass one column of it, such as table['response'].")
    series = texts if isinstance(texts, pd.Series) else pd.Series(list(texts), dtype=object)
    try:
        return series.astype("str").fillna("")
    except UnicodeEncodeError:  # half of an emoji, as a truncated JSON export leaves
        whole = series.map(lambda text: str(text).encode(errors="replace").decode(), na_action="ignore")
        return whole.astype("str").fillna("")


def prompts_for(responses: pd.Series, prompts: Texts | None) -> pd.Series:
    """A prompt for each response, matched by position. One lone prompt serves them all."""
    if prompts is None or isinstance(prompts, str):
        return pd.Series(as_texts(prompts or "").iloc[0], index=responses.index, dtype=str)
    texts = as_texts(prompts)
    if len(texts) != len(responses):
        cause = f"There are {len(responses)} responses but {len(texts)} prompts."
        raise InputError(cause, "Give one prompt for each response, in the same order, or none.")
    return texts.set_axis(responses.index)


def measure_in_batches(
    measure: Callable[[pa.Array, pa.Array], Scores], responses: Texts, prompts: Texts | None = None
) -> pd.DataFrame:
    """A row a response, from `measure(responses, prompts)`, which sees no thinking and no pair twice."""
    texts = as_texts(responses)
    text_codes, distinct_texts = pd.factorize(texts)
    prompt_codes, distinct_prompts = pd.factorize(prompts_for(texts, prompts))
    codes, pairs = pd.factorize(text_codes * len(distinct_prompts) + prompt_codes)
    tables = []
    for start in range(0, max(len(pairs), 1), BATCH_SIZE):
        text, prompt = np.divmod(pairs[start : start + BATCH_SIZE], max(len(distinct_prompts), 1))
        answers = drop_thinking(to_arrow(distinct_texts[text]))
        tables.append(pd.DataFrame(measure(answers, to_arrow(distinct_prompts[prompt]))))
    return pd.concat(tables).take(codes).set_axis(texts.index)


_NAME = r"(?:seed:|ant)?(?:think|thinking|thoughts?|reasoning|scratchpad|inner_monologue)"
# gpt-oss writes in channels, of which the reader sees the final one.
_CHANNEL = r"(?:<\|start\|>\s*assistant[^<>]{0,80})?<\|channel\|>\s*"
_MESSAGE = r"[^<>]{0,80}(?:<\|constrain\|>[^<>]{0,20})?<\|message\|>"
_END = r"<\|(?:end|return|call)\|>"
# What is left of them where decoding drops the special tokens.
_BARE_OPENER, _BARE_CLOSER = "analysis", "assistantfinal"
_OPENER = (
    rf"(?:<|&lt;){_NAME}(?: [^<>\n]{{0,200}})?(?:>|&gt;)|\[THINK\]|◁think▷|<\|begin_of_thought\|>"
    rf"|<\|START_THINKING\|>|<\|channel>thought|{_CHANNEL}(?:analysis|commentary){_MESSAGE}"
)
_CLOSER = (
    rf"(?:<|&lt;)/{_NAME} ?(?:>|&gt;)|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|END_THINKING\|>|<channel\|>"
    rf"|{_CHANNEL}final{_MESSAGE}"
)
# The look-ahead spares trying every alternative at every character.
_TAG = re.compile(
    rf"(?=[<&\[◁])(?:(?P<opener>{_OPENER})|(?P<closer>{_CLOSER})|(?P<end>{_END}))", re.IGNORECASE
)
_ANY_TAG = f"(?i){_OPENER}|{_CLOSER}|{_END}"
_SIGNS = ("<", "&l", "[", "◁")
_QUOTES = ("`", '"', "'", "“", "‘")


def thinking_spans(text: str) -> list[tuple[int, int]]:
    """Where the thinking is: between its tags, before a lone closing tag, or after an opener left unclosed.

    A tag that is only mentioned, in code or within a sentence, marks nothing.
    """
    if text.startswith(_BARE_OPENER) and _BARE_CLOSER in text:
        return [(0, text.index(_BARE_CLOSER) + len(_BARE_CLOSER))]
    spans: list[tuple[int, int]] = []
    opened: int | None = None
    closed, answer_from, read_to, fences = False, 0, 0, 0
    for tag in _TAG.finditer(text):
        if opened is not None:
            if tag["closer"] or (tag["end"] and "|channel|" in text[opened : tag.start()]):
                spans.append((opened, tag.end()))
                opened, closed, answer_from, read_to = None, True, tag.end(), tag.end()
            continue
        fences += text.count("```", read_to, tag.start())
        read_to = tag.end()
        if fences % 2 or _is_mentioned(text, tag):
            continue
        if tag["opener"]:
            opened = tag.start()
        elif tag["end"]:
            spans.append(tag.span())
            answer_from = tag.end()
        elif not closed:
            spans, closed, answer_from = [(0, tag.end())], True, tag.end()
        elif not text[answer_from : tag.start()].strip():
            spans.append((answer_from, tag.end()))
            answer_from = tag.end()
    if opened is not None:
        spans.append((opened, len(text)))
    return spans


def _is_mentioned(text: str, tag: re.Match[str]) -> bool:
    before = text[max(tag.start() - 2, 0) : tag.start()]
    after = text[tag.end() : tag.end() + 2]
    if before.endswith(_QUOTES) and after.startswith((*_QUOTES, "”", "’")):
        return True
    follows_a_word = re.fullmatch(r"[\w,] |.?[`(]", before)
    sentence_goes_on = re.match(r" [a-z]|[.,)`]", after)
    return bool(follows_a_word and sentence_goes_on)


def without_thinking(text: str) -> str:
    """The text that the reader was meant to see."""
    spans = thinking_spans(text)
    if not spans:
        return text
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    parts = (text[start:end].strip() for start, end in zip(starts, ends, strict=True))
    return "\n".join(part for part in parts if part)


def blank_thinking(text: str) -> str:
    """The text with line breaks in place of its thinking, so that every other character stays where it was."""
    characters = list(text)
    for start, end in thinking_spans(text):
        characters[start:end] = "\n" * (end - start)
    return "".join(characters)


def drop_thinking(texts: pa.Array) -> pa.Array:
    """`without_thinking` for each text. Only those with a tag leave Arrow."""
    tagged = pc.starts_with(texts, _BARE_OPENER).to_numpy(zero_copy_only=False)
    rows = rows_holding(texts, _SIGNS)
    tagged[rows] |= pc.match_substring_regex(texts.take(rows), _ANY_TAG).to_numpy(zero_copy_only=False)
    answers = [without_thinking(text) for text in texts.filter(tagged).to_pylist()]
    return pc.replace_with_mask(texts, tagged, pa.array(answers, texts.type)) if answers else texts
