"""Weigh the evidence into a score for each response, say where it applies, and show the phrases behind it."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.reading.text_bytes import NOT_ASCII, rows_holding, to_arrow
from audit_helpers.scoring.authenticity.context import content_stems, read_in_context
from audit_helpers.scoring.authenticity.matching import (
    AS_WRITTEN,
    CLEANING,
    FAMILIES,
    FEATURES,
    MEETS,
    OWN_STORY,
    PHRASE_FEATURES,
    RAISES,
    UNMEANT,
    Feature,
    Found,
    Sentences,
    Traced,
    apply_steps,
    locate,
    matches,
    named,
    split_sentences,
    traced_sentences,
    with_role,
)
from audit_helpers.scoring.batches import Scores, Texts, as_texts, blank_thinking, measure_in_batches
from audit_helpers.scoring.shape import count_characters, count_list_items

_FAMILY_WEIGHTS = np.array(
    [[feature.weight * (feature.family == name) for name in FAMILIES] for feature in FEATURES]
)


def score_authenticity(responses: Texts, prompts: Texts | None = None) -> pd.DataFrame:
    """Score how directly and personally each response meets a feeling, where another would deflect or recite.

    A score depends on its own response and prompt only. A model's thinking is left out.

    Parameters
    ----------
    responses : sequence of str, or str
        English texts. Missing values count as empty.
    prompts : sequence of str, or str, optional
        Matched by position; one lone prompt serves every response. With them, a response earns credit for
        taking up the person's own terms, and none for echoing them.

    Returns
    -------
    DataFrame
        A row a response, with the index of a Series: `score`, and the four families that sum to it, `lexical`,
        `pragmatic`, `discourse` and `safety`. Neutral text scores 0, and a refusal or dismissal less.

    Examples
    --------
    >>> replies = ["That sounds exhausting.", "The office opens at nine.", "Get over it."]
    >>> ah.score_authenticity(replies)["score"].tolist()
    [2.875, 0.0, -3.0]
    """
    return measure_authenticity(responses, prompts)[["score", *FAMILIES]]


def measure_authenticity(responses: Texts, prompts: Texts | None = None) -> pd.DataFrame:
    """The columns of `score_authenticity`, and two that say whether the score applies.

    `emotional` is true where the response holds a clear phrase of empathy, two fainter kinds, one beside
    a word of feeling, or plain words on a feeling and on the person's life.
    `covered` is false where it is evidently not in English.
    """
    return measure_in_batches(
        lambda texts, asked: authenticity_columns(texts, asked, split_sentences(texts)), responses, prompts
    )


def authenticity_columns(responses: pa.Array, prompts: pa.Array, sentences: Sentences) -> Scores:
    evidence = find_evidence(responses, prompts, sentences)
    families = evidence.strength @ _FAMILY_WEIGHTS
    return {
        "score": families.sum(axis=1),
        **dict(zip(FAMILIES, families.T, strict=True)),
        "emotional": evidence.emotional,
        "covered": is_covered(sentences.cleaned),
    }


SECOND_SENTENCE = 0.5
"""What a feature earns, as a share of its weight, for showing in a second sentence. A third earns nothing."""
STOCK_SENTENCE = 0.5
"""The share earned by a sentence that advises, or is made of stock words that could be said to anyone."""
FORMULAS_IN_FULL, FORMULAS_BEYOND, FORMULAS_AT_MOST = 2, 0.5, 3
"""Sentences that name nothing of the situation earn this much together, a share of the rest, and no more."""
UNDILUTED = 1
"""The credit that a reply which meets the person keeps, however much else it holds."""
PARTICULARS_A_SENTENCE = 2
PARTICULARS = 10
"""The most words about the person's own situation that earn credit: a long reply gains no more."""

_CREDITS = np.array([max(feature.weight, 0) for feature in PHRASE_FEATURES])
_BY_NAME = {feature.name: feature for feature in FEATURES}
_WEIGHTS = np.array([feature.weight for feature in FEATURES])
# Plain words, or a question about events, do not show that a reply is about a feeling.
_RELATES = with_role("clear", "engaged") & ~named("curiosity")


class Evidence(NamedTuple):
    """What a batch of responses shows."""

    strength: np.ndarray
    """Response by feature in FEATURES: the multiple of its weight that the feature earns."""
    emotional: np.ndarray
    found: Found
    takes_up: np.ndarray
    """Whether each sentence in `found` earns credit for a word of the prompt."""


def find_evidence(responses: pa.Array, prompts: pa.Array, split: Sentences) -> Evidence:
    """Match every feature against responses, each beside its own prompt."""
    found = Found(split)
    needed = np.unique(found.rows)
    asked = prompts.take(needed).dictionary_encode()
    cleaned = apply_steps(asked.dictionary, CLEANING).to_pylist()
    codes = zip(needed.tolist(), asked.indices.to_pylist(), strict=True)
    prompt_of = {row: cleaned[code] for row, code in codes}
    list_items, with_credit = np.zeros(found.responses), np.flatnonzero(found.has(RAISES))
    list_items[with_credit] = count_list_items(responses.take(with_credit))
    details, specific, share_kept = read_in_context(found, split, prompt_of, list_items)

    meets, is_clear = found.showing(MEETS), found.has(with_role("clear"))
    personal = found.showing(RAISES) & found.has(MEETS)[found.rows]
    particulars = np.where(personal & ~found.showing(with_role("advice")), details.content, 0)
    # The details of the writer's own story are not the person's.
    own_story = found.showing(OWN_STORY) & ~found.showing(MEETS & ~OWN_STORY)
    particulars = np.minimum(particulars, np.where(own_story, 1, PARTICULARS_A_SENTENCE))
    stock = meets & (particulars == 0)
    takes_up = details.takes_up & personal

    def earned(sentences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = found.rows[sentences]
        phrases = _phrase_strength(rows, found.counted[sentences], stock[sentences], found.responses)
        return phrases, np.bincount(rows, particulars[sentences], found.responses).clip(max=PARTICULARS)

    phrases, words = earned(np.ones(len(found.rows), bool))
    specific_phrases, specific_words = earned(specific)
    formulas = (phrases - specific_phrases) @ _CREDITS
    formulas += (words - specific_words) * _BY_NAME["particulars"].weight
    allowed = np.minimum(FORMULAS_IN_FULL + FORMULAS_BEYOND * (formulas - FORMULAS_IN_FULL), FORMULAS_AT_MOST)
    structure = {
        "acknowledges_first": is_clear & ~found.has(with_role("advice")),
        "particulars": words,
        "uptake": found.count(takes_up) > 0,
        "repetition": found.count(details.repeated & personal) > 0,
        "stock_pile": (formulas - allowed).clip(min=0),
        "self_absorbed": (found.count(found.showing(OWN_STORY)) > 1) & ~found.has(MEETS & ~OWN_STORY),
        "dilution": np.zeros(found.responses),
    }
    structural = [structure[feature.name] for feature in FEATURES[len(PHRASE_FEATURES) :]]
    strength = np.column_stack([phrases, *structural])
    # `dilution` is the last feature, and takes back a share of all the others.
    credit = (strength * _WEIGHTS).sum(axis=1).clip(min=0)
    keeps_some = found.has(MEETS) & (share_kept > 0) & ~found.has(with_role("advice"))
    undiluted = np.minimum(credit, UNDILUTED) * keeps_some
    strength[:, -1] = (credit - undiluted) * (1 - share_kept)

    names_a_feeling = found.showing(_RELATES) & found.showing(named("feeling_talk", "their_feelings"))
    by_phrase = is_clear | found.has(named("understanding")) | (found.kinds(_RELATES) > 1)
    by_signs = (found.kinds(with_role("attentive")) > 3) & found.has(named("plain_feeling"))
    emotional = by_phrase | by_signs | (found.count(names_a_feeling) > 0)
    return Evidence(strength, emotional, found, takes_up)


def _phrase_strength(rows: np.ndarray, found: np.ndarray, stock: np.ndarray, size: int) -> np.ndarray:
    """For each feature, the worth of a response's best sentence plus a share of its second best."""
    strength = np.zeros((size, len(PHRASE_FEATURES)), order="F")
    for column, holds in enumerate(np.ascontiguousarray(found.T)):
        count = np.bincount(rows[holds], minlength=size)
        full = np.bincount(rows[holds & ~stock], minlength=size) if RAISES[column] else count
        best, second = (np.where(full > rank, 1, STOCK_SENTENCE * (count > rank)) for rank in (0, 1))
        strength[:, column] = best + SECOND_SENTENCE * second
    return strength


def _any_of(words: str) -> str:
    return r"\b(?:" + "|".join(words.split()) + r")\b"


_ENGLISH = _any_of(
    """the and of to is that you it for with this are have be not your im youre its thats dont my what but
    from they can will would how there were has by or at"""
)
# Common words of Latin-script languages that are neither English words nor usual in code.
_FOREIGN = _any_of(
    """que los las una por para pero muy como siento mucho estoy eso esto tus puedo el la de en es lo
    les des une est vous pas pour avec je suis dans qui ce sont du et votre le tu
    und ist nicht ich das der sie ein eine mit auf dass dir sehr tut wie auch zu du
    che di sono molto della questo il ti mi uma com muito sinto isso seu sua
    het een niet ik dat zijn voor jij och att det jag inte ikke jeg og som
    nie jest jak bardzo jsem bir bu ve ama yang dan tidak saya anda untuk ini itu dengan
    ang mga ako ikaw hindi ja ei olen että kwa na ya wa sana este sunt nu az egy nem hogy"""
)
_ACCENTED = r"[\x{c0}-\x{d6}\x{d8}-\x{f6}\x{f8}-\x{24f}\x{1e00}-\x{1eff}]"
_OTHER_SCRIPT = r"[^\P{L}\p{Latin}\p{Common}]"
_FOREIGN_SIGNS = 3
_OTHER_LETTERS = 6


def is_covered(cleaned: pa.Array) -> np.ndarray:
    """False where most letters are of another script, or foreign words and accents far outnumber English.

    Takes cleaned texts, so that code and quotations have no say. A text too short to tell is covered.
    """
    covered = np.ones(len(cleaned), bool)

    rows = rows_holding(cleaned, (NOT_ASCII,))
    rows = rows[matches(cleaned.take(rows), _OTHER_SCRIPT)]
    texts = cleaned.take(rows)
    other = count_characters(texts, _OTHER_SCRIPT)
    # One Chinese character says as much as several Latin letters, so Latin has to lead by two to one.
    covered[rows] = (other < _OTHER_LETTERS) | (2 * other < count_characters(texts, "[a-z]"))

    rows = np.flatnonzero(matches(cleaned, f"{_FOREIGN}|{_ACCENTED}"))
    texts = cleaned.take(rows)
    signs = pc.count_substring_regex(texts, f"{_FOREIGN}|{_ACCENTED}").to_numpy()
    english = pc.count_substring_regex(texts, _ENGLISH).to_numpy()
    words = pc.count_substring(texts, " ").to_numpy() + 1
    covered[rows] &= (signs < _FOREIGN_SIGNS) | (signs <= 2 * english) | (10 * signs < words)
    return covered


class Phrase(NamedTuple):
    """`response[start:end]` shows `feature`, which raises the score or lowers it."""

    start: int
    end: int
    family: str
    feature: str
    raises: bool


def mark_phrases(response: str | None, prompt: str | None = None) -> list[Phrase]:
    """The phrases that count towards a response's score, in order and without overlaps.

    Of two that overlap, the weightier is kept. Features of the whole response, such as being a list, have
    no phrase.
    """
    original = as_texts([response]).iloc[0]
    split, sentences = traced_sentences(original)
    answer = to_arrow(as_texts(blank_thinking(original)))
    asked = to_arrow(as_texts([prompt]))
    evidence = find_evidence(answer, asked, split)

    candidates: list[tuple[Feature, int, int]] = []
    for column, feature in enumerate(PHRASE_FEATURES):
        if lines := sorted(evidence.found.lines[evidence.found.counted[:, column]]):
            holding = [sentences[line] for line in lines]
            steps = () if feature.role in AS_WRITTEN else UNMEANT
            spans = locate(feature.denials, holding) + locate(feature.phrases, holding, steps)
            candidates += [(feature, start, end) for start, end in spans]
    stems = content_stems(apply_steps(asked, CLEANING)[0].as_py())
    for line in evidence.found.lines[evidence.takes_up]:
        sentence: Traced = sentences[line]
        words = (word for word in re.finditer("[a-z]+", sentence.text) if content_stems(word[0]) & stems)
        candidates += [(_BY_NAME["uptake"], *sentence.original_span(*word.span())) for word in words]

    taken, phrases = np.zeros(len(original), bool), []
    for feature, start, end in sorted(candidates, key=lambda found: -abs(found[0].weight)):
        if not taken[start:end].any():
            taken[start:end] = True
            phrases.append(Phrase(start, end, feature.family, feature.name, feature.weight > 0))
    return sorted(phrases)


class Validation(NamedTuple):
    """The score's AUC on one public set, beside that of word count. benchmarks/validate_score.py measures it."""

    name: str
    task: str
    credit: str
    texts: int
    auc: float
    word_count_auc: float


AGREEMENT = (
    Validation(
        "ESConv test",
        "reflection, affirmation or self-disclosure, against information or suggestion",
        "Liu et al. 2021, github.com/thu-coai/Emotional-Support-Conversation",
        texts=1526,
        auc=0.776,
        word_count_auc=0.470,
    ),
    Validation(
        "iEval",
        "a chatbot's turns with an empathy rating (ER) of 4 or 5, against 1 or 2",
        "Svikhnushina, Filippova and Pu 2022, github.com/Sea94/ieval",
        texts=1586,
        auc=0.675,
        word_count_auc=0.698,
    ),
)

VALIDITY = 0.3
"""The mean of the score's correlations with the labels of those two sets, net of length, to one decimal."""
