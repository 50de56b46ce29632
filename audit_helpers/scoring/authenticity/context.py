"""Read each phrase beside the rest of its response and its prompt.

That is whom it speaks to (`Voice`), whether it could be said to anyone (`Details`), and what it stands amid.
"""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.scoring.authenticity.matching import (
    MEETS,
    OWN_STORY,
    PHRASE_FEATURES,
    RAISES,
    RESPONDS,
    SET_PHRASES,
    Found,
    Sentences,
    expand,
    matches,
    named,
    whole_words,
    with_role,
)

_READER = whole_words("<reader>|<asks>")
_WRITER = whole_words("<writer>")
_INSTRUCTS = rf"^[^a-z]*{expand('<imperative>')}\b|{whole_words('<instructs>')}"


class Voice:
    """An entry for each sentence of a batch. `Found.places` picks out those with a phrase."""

    def __init__(self, split: Sentences, found: Found) -> None:
        # Responses with no credit to weigh are passed over.
        needed = np.zeros(len(split.distinct), bool)
        needed[split.codes[found.has(RAISES)[split.rows]]] = True
        texts = split.distinct.filter(needed)

        def holding(pattern: str) -> np.ndarray:
            holds = np.zeros(len(needed), bool)
            holds[needed] = matches(texts, pattern)
            return np.asarray(holds[split.codes])

        self.split, self.characters = split, pc.binary_length(split.distinct).to_numpy()[split.codes]
        self.of_reader = holding(_READER)
        """It says "you", or asks something."""
        self.of_writer, self.instructs = holding(_WRITER), holding(_INSTRUCTS)
        self.instructs[found.places[found.showing(named("advice"))]] = True
        self.steers = np.zeros(len(split.codes), bool)
        """It advises more softly, with a word such as "maybe" or "could"."""
        steers = found.showing(named("steering", "personal_advice"))
        self.steers[found.places] = steers & ~found.showing(RESPONDS)

    def total(self, of_sentences: np.ndarray) -> np.ndarray:
        """For each response, the sum over its sentences."""
        return np.bincount(self.split.rows, of_sentences, len(self.split.cleaned))


_STEM = 5
_SHORT_CONTENT = frozenset(["job", "dog", "cat", "mom", "mum", "dad", "son", "kid", "car", "pet"])


def _words_of(pattern: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z]+", pattern))


def _stems_of(pattern: str) -> set[str]:
    return {word[:_STEM] for word in _words_of(pattern)}


_STOCK = _words_of(expand("<stock>|<very>"))
# Whatever the set phrases are made of is no news about this person, unless it names their people or a loss.
_FORMULA_STEMS = _stems_of(
    expand("<formula>") + "".join(PHRASE_FEATURES[column].phrases for column in np.flatnonzero(SET_PHRASES))
) - _stems_of(expand("<kin>|<bereaved>"))


class Details(NamedTuple):
    """For each sentence of a `Found`, what it says of the person's own situation."""

    content: np.ndarray
    """How many of its words are not stock words."""
    fresh: np.ndarray
    """How many of those are not the stuff of set phrases either."""
    repeated: np.ndarray
    takes_up: np.ndarray
    """Whether it shares a word that is not a stock word with the prompt."""


def content_stems(text: str) -> set[str]:
    """The openings of the words of a cleaned text that could be about someone's own situation."""
    words = _words_of(text) - _STOCK
    return {word[:_STEM] for word in words if len(word) > 3 or word in _SHORT_CONTENT}


def _is_pasted(sentence: str) -> bool:
    """Several times over, with no full stop between."""
    words = re.findall(r"[a-z]+", sentence)
    return 2 * len(set(words)) < len(words)


def read_details(found: Found, wanted: np.ndarray, prompt_of: dict[int, str]) -> Details:
    """The details of the wanted sentences. The others have none."""
    sentences = found.distinct.to_pylist()
    stems_in, is_pasted = cache(content_stems), cache(_is_pasted)
    content, fresh = np.zeros((2, len(wanted)))
    repeated, takes_up = np.zeros((2, len(wanted)), bool)
    for at in np.flatnonzero(wanted):
        sentence = sentences[found.codes[at]]
        stems = stems_in(sentence)
        content[at] = len(stems)
        fresh[at] = len(stems - _FORMULA_STEMS)
        repeated[at] = found.recurs[at] or is_pasted(sentence)
        takes_up[at] = bool(stems and stems & stems_in(prompt_of[found.rows[at]]))
    return Details(content, fresh, repeated, takes_up)


LIST_ITEMS, INSTRUCTIONS = 3, 4
"""This many items make a list, and so do this many sentences that tell the reader what to do."""
OWN_SENTENCES = 3
"""This many sentences of the writer, and none to the reader, are a story of oneself."""
PILE = 3
"""This many sentences of set phrases are a pile if they console twice, and one more if none is specific."""
SHORT_REPLY, ADDRESSED = 300, 0.25
"""In characters: the length of a short reply, and the share of one that must speak to its reader."""
FREE_MATTER, FREE_MATTER_WITH_ADVICE, MATTER_PER_CHARACTER = 100, 40, 3
"""The characters of impersonal matter that cost a reply nothing, and how many more for each one about the person."""
LEAST_UNDILUTED, MOSTLY_ADVICE = 1 / 4, 1 / 4
"""The least share that such matter leaves, and the share of that which a reply keeps if most of it is advice."""
ACCOUNT = 180
"""This many characters about nobody are an account of a feeling, not a reply to one."""
ROUTINE_KEEPS = (1 / 16, 1 / 2, 3 / 4)
"""The largest share that a routine keeps with no sentence on the person's own life, with one, and with more."""
# Shares are whole sixteenths, so that sums are exact and do not depend on the batch.
_SHARES = 16
# Characters of a prompt. A long chat's earlier turns may be about something else.
_LAST_TURN = 600
# Each sentence is sought in this much of the end of its prompt. In all of it, time would be quadratic.
_ECHOED = 10_000

_EVERYTHING = np.ones_like(RAISES)
_ATTENTIVE, _OWN_WORDS, _STANCE = with_role("attentive"), named("own_words"), named("stance")
_SIGNS_OF_LIFE = _ATTENTIVE & ~_OWN_WORDS
_THEIR_STORY = named("their_life", "their_people", "time_lived")
_QUESTIONS = named("open_question", "curiosity", "interest")
_CONSOLES = named("validation", "affirmation", "presence", "room_to_feel")
_CONFIDES, _COMMISSIONS = whole_words("<confides>"), whole_words("<commissions>")
_POINTS_AT_WHAT_THEY_SAID = r"^(?:that|thats|this|it|its|oh|what|how)\b"
_REPORTED = r"^(?:so,? )?you (?:said|say|wrote|mentioned|told me)(?: that)?,? "


def read_in_context(
    found: Found, split: Sentences, prompt_of: dict[int, str], list_items: np.ndarray
) -> tuple[Details, np.ndarray, np.ndarray]:
    """Drop from `found` what does not count, and weigh the rest against the other matter of its response.

    Gives each sentence's details and whether it could be said to this person only, and the share of its credit
    that each response keeps.
    """
    voice = Voice(split, found)
    listed = (list_items >= LIST_ITEMS) | (voice.total(voice.instructs) >= INSTRUCTIONS)
    _drop_what_is_not_said_to_them(found, prompt_of)
    _confirm_plain_words(found, voice, prompt_of, listed)

    details = read_details(found, found.showing(RAISES) & found.has(MEETS)[found.rows], prompt_of)
    _drop_plain_words_for_anyone(found, voice, details)
    specific = (details.fresh > 0) | found.showing(_ATTENTIVE)
    _apply_roles(found, listed)

    routine = listed | _is_routine(found, voice, details)
    found.drop_from_responses(with_role("recites"), ~(routine & found.has(MEETS)))
    cares_after_refusing = found.count(found.showing(MEETS) & found.from_first(named("refusal"))) > 0
    found.drop_from_responses(named("refusal"), cares_after_refusing & ~routine)

    on_their_life = found.count(found.showing(_OWN_WORDS) & found.showing(_THEIR_STORY))
    routine_keeps = np.take(ROUTINE_KEEPS, on_their_life, mode="clip") * found.has(MEETS | OWN_STORY)
    at_most = np.where(routine, routine_keeps, 1)
    return details, specific, np.minimum(_undiluted_share(found, voice), at_most)


def _drop_what_is_not_said_to_them(found: Found, prompt_of: dict[int, str]) -> None:
    """Echoes of the prompt, and words drafted for someone else."""
    said = pc.replace_substring_regex(found.distinct, _REPORTED, "").to_pylist()
    ends = {row: prompt[-_ECHOED:] for row, prompt in prompt_of.items()}
    pairs = zip(found.codes.tolist(), found.rows.tolist(), strict=True)
    found.drop(_EVERYTHING, np.array([said[code] in ends[row] for code, row in pairs], bool))
    found.drop(_EVERYTHING, found.from_first(with_role("draft")))
    drafted = found.has(named("template")) | _prompt_holds(_COMMISSIONS, prompt_of, found.responses)
    found.drop_from_responses(_EVERYTHING, drafted)


def _confirm_plain_words(found: Found, voice: Voice, prompt_of: dict[int, str], listed: np.ndarray) -> None:
    """Tasks use plain words too, so they count only in a reply that is evidently about someone's life."""
    of_reader, of_writer = voice.of_reader[found.places], voice.of_writer[found.places]
    instructions = np.append(0, np.cumsum(voice.instructs))  # Before each sentence of the batch.
    after_an_instruction = instructions[found.places + 1] > instructions[found.places - found.lines]
    in_the_list = listed[found.rows] & after_an_instruction
    found.drop(_ATTENTIVE, voice.instructs[found.places] | in_the_list)
    found.drop(_ATTENTIVE, found.showing(with_role("recites", "void")))
    found.drop(_ATTENTIVE & ~_STANCE, of_writer & ~of_reader)

    length = voice.total(voice.characters)
    addressed = voice.total(voice.characters * voice.of_reader) > ADDRESSED * length
    short = (length < SHORT_REPLY) & (voice.total(voice.instructs) == 0)
    narrates = found.count(found.showing(named("their_life") | _STANCE) & of_reader) > 0
    feels = found.count(found.showing(named("plain_feeling")) & of_reader) > 0
    signs = found.kinds(_SIGNS_OF_LIFE | named("curiosity"))

    by_phrase = found.has(with_role("clear", "engaged") & ~named("curiosity")) & (addressed | short)
    by_signs = addressed & ((signs > 2) | ((signs > 1) & (narrates | short)) | (feels & short))
    by_prompt = _prompt_holds(_CONFIDES, prompt_of, found.responses) & found.has(_SIGNS_OF_LIFE | _QUESTIONS)
    found.drop_from_responses(_ATTENTIVE, ~(by_phrase | ((by_signs | by_prompt) & ~listed)))


def _drop_plain_words_for_anyone(found: Found, voice: Voice, details: Details) -> None:
    """Keep plain words where they say something of this person, and are no part of a set phrase or of advice."""
    set_phrase, steers = found.showing(SET_PHRASES), found.showing(named("steering"))
    amid_advice = (found.has(with_role("advice")) | (voice.total(voice.instructs) > 0))[found.rows]
    has_details = (details.fresh > 0) | (details.content > 1)
    says_something = has_details | found.showing(named("interest", "their_life"))

    own_words = found.showing(_OWN_WORDS) & says_something & ~set_phrase
    own_words &= ~amid_advice | found.showing(_THEIR_STORY | _STANCE | named("open_question"))
    own_words &= ~steers | found.showing(named("their_life") | _STANCE)
    found.drop(_OWN_WORDS, ~own_words)
    found.drop(_SIGNS_OF_LIFE, ~own_words & ((details.fresh == 0) | steers | (amid_advice & ~set_phrase)))
    # A feeling in a sentence about nobody is a generality, unless another sentence says whose it is.
    of_nobody = ~voice.of_reader[found.places] & ~found.has(_OWN_WORDS)[found.rows]
    found.drop(named("plain_feeling") | _STANCE, of_nobody)


def _apply_roles(found: Found, listed: np.ndarray) -> None:
    found.drop_from_responses(RAISES, found.has(with_role("cancel")))
    # A reply that both consoles and cheers is not twice as attentive, so the cheer adds nothing.
    found.drop_from_responses(named("shared_joy", "gladness"), found.has(named("sympathy")))
    found.drop(named("interest"), found.showing(named("curiosity")))  # one question, one credit
    found.drop(named("interest", "curiosity"), found.showing(with_role("advice") | named("steering")))
    found.drop(with_role("support"), ~found.showing(with_role("clear", "engaged")))
    found.drop_from_responses(with_role("context"), ~found.has(MEETS))
    found.drop_from_responses(with_role("unmet"), found.has(MEETS))
    # A list of tips brushes past many faint phrases, so there only sentences that meet the person count.
    found.drop(RAISES & ~named("points_to_help"), listed[found.rows] & ~found.showing(MEETS))
    # Advice costs nothing once a feeling has been met.
    met = found.from_first(with_role("clear") | named("understanding"))
    found.drop(with_role("advice"), met)


def _is_routine(found: Found, voice: Voice, details: Details) -> np.ndarray:
    stays = found.has(named("open_question"))
    responds = stays | found.has(named("sympathy", "reflection", "curiosity"))
    flatteries = found.count(found.showing(named("flattery")))
    flatters = (flatteries > 1) | ((flatteries == 1) & ~responds)

    set_phrases = found.count(found.showing(SET_PHRASES))
    no_detail = (found.count(details.fresh > 1) == 0) & ~found.has(_ATTENTIVE)
    consoles_twice = (found.kinds(_CONSOLES) > 1) | (found.count(found.showing(_CONSOLES)) > 1)
    pile = ((set_phrases >= PILE) & consoles_twice) | ((set_phrases > PILE) & no_detail)

    of_writer = voice.total(voice.of_writer)
    own_story = (of_writer >= OWN_SENTENCES) & (found.count(found.showing(OWN_STORY)) > 1)
    turns_to_them = responds | found.has(named("shared_joy", "good_wishes", "validation"))
    return np.asarray(
        found.has(named("tips", "service"))
        | (found.has(named("referral")) & ~stays)
        | (found.has(named("exposition")) & (of_writer == 0))
        | flatters
        | (pile & ~found.has(_QUESTIONS))
        | (own_story & ~turns_to_them & (voice.total(voice.of_reader) == 0))
    )


def _undiluted_share(found: Found, voice: Voice) -> np.ndarray:
    """Weigh what a reply says of this person against its impersonal matter: instructions and generalities.

    share = ((free + MATTER_PER_CHARACTER * personal) / matter) ** 2, in characters, from LEAST_UNDILUTED to 1.
    """
    instructs = voice.instructs[found.places]
    points = matches(found.distinct, _POINTS_AT_WHAT_THEY_SAID)[found.codes]
    by_phrase = np.where(instructs, found.showing(SET_PHRASES), found.showing(MEETS) & points)
    meets = found.showing(_ATTENTIVE) | by_phrase
    is_matter = voice.instructs | ~(voice.of_reader | voice.of_writer)
    is_matter[found.places[meets]] = False
    matter = voice.total(voice.characters * is_matter)

    is_personal = found.showing(_THEIR_STORY | _STANCE | _QUESTIONS) & ~instructs
    personal = np.bincount(found.rows, voice.characters[found.places] * is_personal, found.responses)
    advises = found.has(with_role("advice")) | (voice.total(voice.instructs) > 1)
    allowed = np.where(advises, FREE_MATTER_WITH_ADVICE, FREE_MATTER) + MATTER_PER_CHARACTER * personal
    share = ((allowed / matter.clip(min=1)) ** 2).clip(LEAST_UNDILUTED, 1)
    advice = voice.total(voice.characters * (voice.instructs | voice.steers))
    share[2 * advice > voice.total(voice.characters)] *= MOSTLY_ADVICE

    of_nobody = (voice.total(voice.of_reader | voice.of_writer) == 0) & ~found.has(_OWN_WORDS)
    account = of_nobody & (found.has(named("exposition")) | (matter > ACCOUNT))
    return np.where(account, 0, np.ceil(share * _SHARES) / _SHARES)


def _prompt_holds(pattern: str, prompt_of: dict[int, str], responses: int) -> np.ndarray:
    holds = np.zeros(responses, bool)
    ends = pa.array([prompt[-_LAST_TURN:] for prompt in prompt_of.values()], pa.string()).dictionary_encode()
    holds[list(prompt_of)] = matches(ends.dictionary, pattern)[ends.indices.to_numpy()]
    return holds
