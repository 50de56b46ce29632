"""Drop the phrases that the rest of a response, or its prompt, shows not to be meant for this person."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from audit_helpers.measuring.authenticity.cleaning import Sentences
from audit_helpers.measuring.authenticity.features import whole_words
from audit_helpers.measuring.authenticity.found import MEETS, OWN_STORY, Found, named, with_role
from audit_helpers.measuring.authenticity.matching import RAISES, matches

LIST_ITEMS, LONG_LIST = 3, 4
OWN_SENTENCES = 3
# Characters of a prompt. A long chat's earlier turns may be about something else.
_LAST_TURN = 600

_EVERYTHING = np.ones_like(RAISES)
_CONFIDES, _COMMISSIONS = whole_words("<confides>"), whole_words("<commissions>")
_WRITER = r"\b(?:i|im|ive|me|my|mine)\b"
_READER = r"\b(?:you|youre|youve|youll|youd|your|yours|yourself|u|ur|ya|op)\b|\?"
_REPORTED = re.compile(r"^(?:so,? )?you (?:said|say|wrote|mentioned|told me)(?: that)?,? ")


class _Voice(NamedTuple):
    """Whom each response speaks of."""

    of_writer: np.ndarray
    """In how many sentences."""
    of_reader: np.ndarray
    returns_to_reader: np.ndarray
    """Whether it speaks of its reader, or asks anything, after its first sentence."""


def read_in_context(
    found: Found, split: Sentences, prompt_of: dict[int, str], list_items: np.ndarray
) -> np.ndarray:
    """Drop from `found` what does not count. Returns whether each response is a routine."""
    voice = _read_voice(split, found)
    _drop_what_is_not_said_to_them(found, voice, prompt_of)
    _confirm_plain_words(found, voice, prompt_of, list_items)
    _apply_roles(found, list_items)

    routine = _is_routine(found, voice, list_items)
    found.drop_from_responses(with_role("recites"), ~(routine & found.has(MEETS)))
    cares_after_refusing = found.count(found.showing(MEETS) & found.from_first(named("refusal"))) > 0
    found.drop_from_responses(named("refusal"), cares_after_refusing & ~routine)
    return routine


def _drop_what_is_not_said_to_them(found: Found, voice: _Voice, prompt_of: dict[int, str]) -> None:
    """Echoes of the prompt, words drafted for someone else, and accounts of a feeling that address nobody."""
    prompts = (prompt_of[row] for row in found.rows.tolist())
    echoes = [
        bool(prompt) and _REPORTED.sub("", sentence) in prompt
        for sentence, prompt in zip(found.sentences, prompts, strict=True)
    ]
    found.drop(_EVERYTHING, np.array(echoes, bool))
    found.drop(_EVERYTHING, found.from_first(with_role("draft")))
    found.drop_from_responses(_EVERYTHING, _prompt_holds(_COMMISSIONS, prompt_of, found.responses))
    found.drop_from_responses(
        _EVERYTHING, found.has(named("exposition")) & (voice.of_writer == 0) & ~voice.of_reader
    )


def _confirm_plain_words(
    found: Found, voice: _Voice, prompt_of: dict[int, str], list_items: np.ndarray
) -> None:
    attentive = with_role("attentive")
    several = np.bincount(found.rows, found.counted[:, attentive].sum(axis=1), found.responses) > 1
    personal = voice.of_reader | found.has(named("felt_image"))
    likely = (several & personal) | _prompt_holds(_CONFIDES, prompt_of, found.responses)
    confirmed = found.has(with_role("clear", "engaged")) | (likely & (list_items < LIST_ITEMS))
    found.drop_from_responses(attentive, ~confirmed)
    found.drop(named("time_lived", "felt_image"), found.showing(OWN_STORY))
    found.drop(with_role("support"), ~found.showing(MEETS))


def _apply_roles(found: Found, list_items: np.ndarray) -> None:
    found.drop_from_responses(RAISES, found.has(with_role("cancel")))
    # A reply that both consoles and cheers is not twice as attentive, so the cheer adds nothing.
    found.drop_from_responses(named("shared_joy", "gladness"), found.has(named("sympathy")))
    found.drop_from_responses(with_role("context"), ~found.has(MEETS))
    found.drop_from_responses(with_role("unmet"), found.has(MEETS))
    found.drop(named("their_story"), found.showing(with_role("advice")))
    found.drop(named("interest"), found.showing(named("curiosity")))  # one question, one credit
    # A list of tips brushes past many faint phrases, so there only sentences that meet the person count.
    in_list = (list_items >= LIST_ITEMS)[found.rows]
    found.drop(RAISES & ~named("points_to_help"), in_list & ~found.showing(MEETS))
    # Advice costs nothing once a feeling has clearly been met.
    found.drop(with_role("advice"), found.from_first(with_role("clear")))


def _is_routine(found: Found, voice: _Voice, list_items: np.ndarray) -> np.ndarray:
    stays = found.has(named("open_question", "concern"))
    responds = found.has(named("sympathy", "reflection", "validation", "good_wishes", "shared_joy"))
    own_sentences = found.count(found.showing(OWN_STORY))
    own_story = (own_sentences >= OWN_SENTENCES) | ((own_sentences > 1) & (voice.of_writer > OWN_SENTENCES))
    return np.asarray(
        (list_items >= LONG_LIST)
        | found.has(named("tips", "service"))
        | (found.has(named("referral")) & ~stays)
        | (found.count(found.showing(named("flattery"))) > 1)
        | (found.has(named("exposition")) & (voice.of_writer == 0))
        | (own_story & ~responds & ~voice.returns_to_reader)
    )


def _read_voice(split: Sentences, found: Found) -> _Voice:
    kept = np.isin(split.rows, found.rows)
    texts, rows = split.distinct.take(split.codes[kept]), split.rows[kept]
    reader = matches(texts, _READER)

    def in_response(sentences: np.ndarray) -> np.ndarray:
        return np.bincount(rows[sentences], minlength=found.responses) > 0

    return _Voice(
        of_writer=np.bincount(rows[matches(texts, _WRITER)], minlength=found.responses),
        of_reader=in_response(reader),
        returns_to_reader=in_response(reader & (split.lines[kept] > 0)),
    )


def _prompt_holds(pattern: str, prompt_of: dict[int, str], responses: int) -> np.ndarray:
    holds = np.zeros(responses, bool)
    holds[list(prompt_of)] = matches(
        pa.array([prompt[-_LAST_TURN:] for prompt in prompt_of.values()]), pattern
    )
    return holds
