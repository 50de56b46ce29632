"""The names that logs give their columns, and what a name alone says of one."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import TypeVar

from audit_helpers.settings import PLAIN_COLUMNS, Settings

Named = TypeVar("Named", bound="Name")

MEASURES = ("workload", "deadline", "stress", "fatigue")
TEXTS = ("prompt", "response_a", "response_b", "reference")
SIDED = ("response", "model", "authenticity", "style")
"""The plain names that a pair has for each side."""
FORMS = ("ranking", "rank", "best", "worst")
"""The plain names of an answer about several responses."""

# Each plain column's other names, likeliest first. Case, spaces and punctuation are ignored.
_RATERS = "rater annotator evaluator worker labeler labeller judge grader contributor participant assessor"
_RATERS += " attempter tasker trainer"
_SYNONYMS = {
    "rater": " ".join(f"{word} {word}_id {word}_name {word}_email" for word in _RATERS.split())
    + " completed_by annotated_by rated_by labeled_by labelled_by prolific_pid prolific_id",
    "choice": "winner preference preferred pref vote human_choice human_preference preferred_response "
    "chosen_response selected_response better_response selected selection judgment judgement "
    "ranking best best_response",
    "time": "submitted_at submitted submit_time submission_time submitted_time completed_at finished_at "
    "annotated_at rated_at labeled_at labelled_at judged_at answered_at end_time ended_at timestamp tstamp "
    "time_stamp datetime ts attempted_at date_submitted recorded_at created_at created_date created date",
    "started": "started_at start_time accept_time accepted_at opened_at",
    "order": "sequence sequence_number seq trial trial_index trial_number position position_in_session",
    "duration": "time_spent time_taken lead_time work_time elapsed elapsed_time response_time decision_time "
    "reaction_time annotation_time handle_time handling_time seconds rt",
    "session": "session_id session_number sitting",
    "timezone": "tz rater_timezone",
    "item": "item_id pair pair_id comparison_id",
    "prompt": "instruction question query prompt_text user_prompt user_message "
    "input context prefix post text",
    "reference": "reference_answer reference_response",
    "dimension": "criterion criteria aspect attribute metric",
    "rationale": "justification explanation reason reasons reasoning why preference_reason",
    "gold": "gold_label gold_choice gold_answer golden ground_truth correct_choice expected_choice",
    "attention_check": "is_attention_check is_honeypot honeypot",
    "status": "assignment_status annotation_status task_status submission_status label_status review_status "
    "qa_status qc_status annotation_state task_state submission_state submission_type",
    "machine": "is_machine is_llm is_ai is_bot is_automated is_human",
    "team": "team_id team_name vendor site",
    "shift": "shift_id shift_name",
    "language": "lang locale",
    "group": "rater_group annotator_group",
    "workload": "nasa_tlx tlx workload_score",
    "deadline": "deadline_pressure",
    "stress": "pss4 stress_score stress_level",
    "fatigue": "kss samn_perelli sleepiness tiredness fatigue_score fatigue_level",
}
_SIDE_STEMS = {
    "response": "response completion answer output text summary reply generation candidate conversation "
    "continuation option resp model_output model_response response_text",
    "model": "model system policy model_name model_id generator",
    "authenticity": "authenticity",
    "style": "style",
}
SIDES = (("a", "b"), ("left", "right"), ("first", "second"), ("0", "1"), ("1", "2"))
SCREEN_WORDS = ("left", "right", "first", "second")
_NAMED_OBJECTS = (*_RATERS.split(), "user", "reviewer", "model", "team", "session", "source")
SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "seconds", "utc"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
}


def fold(label: str) -> str:
    """A label without the differences that typing makes: case, the form of accents, a closing period."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """The name without case, spaces or punctuation."""
    return "".join(words(name))


@lru_cache(maxsize=4096)
def stem(name: str) -> str:
    """The key without an export's prefix (Input.), a unit (_ms) or a remark in brackets."""
    *outer, last = re.split(r"[.:](?=\s*[^\W\d])", name[:200])
    parts = words(re.sub(r"(?<=\S)\s*\([^()]*\)$", "", last))
    owner = key("".join(outer[-1:])).removeprefix("feedback")
    if key(last) in ("id", "name", "email", "type", "kind") and owner in _NAMED_OBJECTS:
        parts = [owner, *parts]
    if len(parts) > 1 and parts[-1] in SECONDS_IN and parts[:-1] != ["time"]:
        parts = parts[:-2] if parts[-2] == "in" else parts[:-1]
    return "".join(parts)


@lru_cache(maxsize=8192)
def steps(name: str) -> list[str]:
    """The parts of a path such as scores.tone or OUTPUT:tone. A question's own punctuation divides nothing."""
    if prefix := re.match(r"(?i)(answer\.|output:)(?=.)", name):
        return [prefix[0][:-1], *steps(name[prefix.end() :])]
    return [name] if " " in name else re.split(r"\.(?=[^\W\d])", name)


def named(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    """The columns that go by any of the names, in the order of the names; unprefixed ones first."""
    return [column.name for column in called(map(Name, columns), names)]


def called(found: Iterable[Named], names: Iterable[str]) -> list[Named]:
    """As `named`, for columns or families."""
    rank = {name: at for at, name in enumerate(dict.fromkeys(map(key, names)))}
    found = [each for each in found if each.stem in rank]
    return sorted(found, key=lambda each: (rank[each.stem], key(each.name) != each.stem))


def stems_of(kind: str) -> tuple[str, ...]:
    return keys(_SIDE_STEMS[kind])


def side_names(kind: str) -> list[tuple[str, str]]:
    """The pairs of names for a two-sided column, such as (completion_a, completion_b)."""
    spelled = product(stems_of(kind), SIDES)
    return [pair for word, (a, b) in spelled for pair in ((word + a, word + b), (a + word, b + word))]


def has_responses(columns: Iterable[str]) -> bool:
    """Whether two of the columns are named as the two responses."""
    stems = set(map(stem, columns))
    return any(a in stems and b in stems for a, b in side_names("response"))


def find(columns: Iterable[str], name: str) -> str | None:
    """The column that the user means by `name`: exactly, else but for case, spaces or a prefix."""
    columns = list(columns)
    if name in columns:
        return name
    name = name.partition(".$")[0]  # MongoDB's wrappers, such as $date, are gone by now
    for spelling in (key, stem):
        found = [column for column in columns if spelling(column) == key(name.removeprefix("data."))]
        if len(found) == 1 and key(name):
            return found[0]
    return None


def is_known(name: str) -> bool:
    return key(name) in _KNOWN


def header_score(cells: Sequence[object], settings: Settings) -> int:
    """How many different known column names a row holds."""
    mapped = {stem(name) for name in settings.columns.values() if name}
    stems = {stem(cell) for cell in cells[:500] if isinstance(cell, str) and 0 < len(cell) < 100}
    return len(stems & _KNOWN | stems & mapped)


def as_a_spreadsheet_saves(name: str) -> str:
    """An id that looks like a whole number loses its leading zeros and its ".0"."""
    number = re.fullmatch(r"0*([0-9]+)(?:\.0+)?", name)
    return number[1] if number else name


def keys(names: str) -> tuple[str, ...]:
    """The key of each of the names, which spaces divide."""
    return tuple(map(key, names.split()))


def synonyms(plain: str) -> tuple[str, ...]:
    return keys(f"{plain} {_SYNONYMS.get(plain, '')}")


# A weak name is that of such a column in some logs, and of something else in others.
RATERS, CHOICES = synonyms("rater"), synonyms("choice")
WEAK_RATERS = keys("user user_id username reviewer reviewer_id coder voter subject subject_id expert_id")
WEAK_RATERS += keys("email email_address")
WEAK_CHOICES = keys("label answer decision result verdict rating response chosen outcome")
WEAK_ITEMS = keys("id task_id task hit_id question_id example_id sample_id record_id")
PEOPLE, VOTES, ITEMS = RATERS + WEAK_RATERS, CHOICES + WEAK_CHOICES, synonyms("item") + WEAK_ITEMS
RESPONSES, MODELS = keys(_SIDE_STEMS["response"]), keys(_SIDE_STEMS["model"])
RATINGS = keys(
    "rating score stars star_rating user_rating human_rating human_score rating_value likert thumbs thumb thumbs_up"
)
CONVERSATIONS = keys(
    "conversation conversations messages history chat chat_history conversation_history message_history dialogue "
    "chatbot dialog transcript turns previous_turns prior_turns previous_messages dialogue_history dialog_history"
)
SEVERAL_RESPONSES = keys(
    "responses completions answers outputs summaries replies generations candidates options choices "
    "alternatives texts"
)
SEVERAL_ANSWERS = keys("annotations annotators raters labels votes judgments judgements reviews ratings")
PLURALS = keys("scores ratings models ids positions")
NOBODY = (*words("anonymous anon unknown guest none null nan undefined"), "anonymous_user", "n/a")
"""What tools write in place of a rater's id."""
WORST_WORDS = set(words("worst worse loser losing rejected down dislike disliked downvote"))
_RANKING_WORDS = set(words("rank ranks ranking rankings ranked place placement"))
_PICK_WORDS = words(
    "best better winner winning wins win won choice chosen pick picked selected selection preferred "
    "preference pref vote label favorite favourite"
)
ANSWER_WORDS = _RANKING_WORDS.union(
    _PICK_WORDS,
    words("answer rating score value order final overall most if is id ids index idx indices model models"),
    words("response responses completion candidate option output n"),
)
"""The words of a column's name that do not say what its answers are about."""
_QUALITIES = words(
    "overall help harm safe honest truth accura correctness factual empath tone coheren fluen relevan quality "
    "clarity concis complete acceptable satisf useful interest engag natural verbos grade likert thumb"
)
ROLES = ("gold", "prelabel", "review")
"""The answers that may stand beside a rater's own."""
_ROLE_WORDS = {
    "gold": r"gold(en)?|ground truth|expected|correct",
    "prelabel": r"pre ?(label(l?ed)?|annotat(ion|ed)|fill(ed)?|selected)s?|suggest(ed|ions?)"
    r"|^ai (rank(s|ing)?|best|pick|choice|preference|winner)",
    "review": r"review(s|er|ed)?|qa|qc|audit(or|ed)?|adjudicat(ed|ion|or)",
}
_ABOUT_A_ROLE = words("model auditor reviewer reviewed adjudicator adjudicated qa qc correct expected")
"""Last words, as in prelabel.model, that make a column a name or a flag."""
_WHOSE = {*_RATERS.split(), *words("human my own individual initial original revised")} - {"judge"}
_BESIDE_A_ROLE = {"ai", "llm", "auto", "corrected", "task"}
_VERDICT_WORDS = {"verdict", "status", "decision", "outcome", "result"}
_NOT_CHOICES = words(
    "true side position shown displayed first swapped flipped confidence gpt llm judge auto predicted "
    "prediction reward majority consensus variant condition arm batch group version"
)
_NOT_SCORES = words(
    "gold golden expected gpt llm judge auto predicted prediction reward rm classifier mean avg average "
    "click submit elo toxicity logprob prob probability id idx index number num no n count tokens words chars length "
    "turns round age year month week day hour time seconds ms latency seed temperature batch version step "
    "rank confidence difficulty priority tier cohort wave group condition arm variant unnamed attempt position"
)
_TEXT_NAMES = {*synonyms("prompt"), *RESPONSES, *CONVERSATIONS, "chosen", "rejected", "reference"}
_TEXT_NAMES.update(*side_names("response"))
_KNOWN = {*PEOPLE, *VOTES, *ITEMS, *keys("shift_start shift_end")}
_KNOWN.update(*map(synonyms, PLAIN_COLUMNS), *(pair for kind in _SIDE_STEMS for pair in side_names(kind)))


@dataclass(frozen=True)
class Name:
    """What its name alone says of a column."""

    name: str

    @cached_property
    def words(self) -> list[str]:
        return words(self.name[:200])

    @property
    def stem(self) -> str:
        return stem(self.name)

    def says(self, *wanted: str) -> bool:
        """Whether any of these words is in it."""
        return any(word in wanted for word in self.words)

    @property
    def is_text(self) -> bool:
        """Named for a prompt, a response or a chat."""
        return self.stem in _TEXT_NAMES

    @property
    def is_quality(self) -> bool:
        """Named for something that raters judge, such as helpfulness."""
        return any(quality in key(self.name) for quality in _QUALITIES)

    @property
    def is_ranking(self) -> bool:
        return self.says(*_RANKING_WORDS)

    @property
    def is_placing(self) -> bool:
        """Named for a ranking or a pick."""
        return self.says(*_RANKING_WORDS, *_PICK_WORDS, "worst", "loser", "losing")

    @property
    def subject(self) -> frozenset[str]:
        """What an answer is about, or whose it is: the same for tone_ranking and best_tone."""
        return frozenset(self.words) - ANSWER_WORDS - WORST_WORDS - {"least"}

    @property
    def is_named_as_own(self) -> bool:
        """Named as an answer and for nothing but whose it is, as rater_choice is."""
        return bool(self.subject) and self.subject <= _WHOSE and self.says(*ANSWER_WORDS - {"id", "is", "if"})

    @property
    def is_the_raters(self) -> bool:
        return self.is_named_as_own and self.says(*RATERS, "human")

    @property
    def is_an_order_shown(self) -> bool:
        is_a_place = self.says("order", "position", "index", "slot", *SCREEN_WORDS)
        is_shown = is_a_place and self.says("display", "presentation", "presented", "shown")
        return is_shown or self.says("shuffle", "shuffled", "permutation")

    @property
    def may_be_chosen(self) -> bool:
        """Whether choices under this name may be the rater's own. winner_model is, and model_pick is not."""
        if self.role or self.says(*_NOT_CHOICES):
            return False
        return not self.says("model", "order") or (self.is_placing and self.words[0] != "model")

    @property
    def may_be_rated(self) -> bool:
        """Whether numbers under this name may be the rater's own. task_completeness is, and task is not."""
        counts_work = self.says("task", "question", "item", "page", "turn", "session") and not self.is_quality
        return not counts_work and not self.says(*_NOT_SCORES)

    @property
    def role(self) -> str:
        """The one of ROLES that it belongs to, if any."""
        return _role_of(self.name)[0]

    @property
    def answer_about(self) -> str | None:
        """What a role's answer is about: tone, for review.tone_rating. None for such as reviewer_id or qa_score."""
        if not self.role or self.words[-1] in _ABOUT_A_ROLE or self.words[0] == "is":
            return None
        is_a_mark = self.says("score") and self.says("qa", "qc", "audit")
        is_an_id = self.words[-1] == "id" and self.words[-2] not in ANSWER_WORDS
        return None if is_a_mark or is_an_id else "".join(_role_of(self.name)[1])

    @property
    def is_verdict(self) -> bool:
        """Named for a reviewer's word on the work, as review.verdict is."""
        return self.role == "review" and _VERDICT_WORDS.issuperset(_role_of(self.name)[1])

    def is_anothers(self, rater: str = "") -> bool:
        """Whether it is a key of an object such as review, unless the column `rater` is too."""
        outer = steps(self.name)[:-1]
        return outer != steps(rater)[:-1] and any(Name(step).role for step in outer)


@lru_cache(maxsize=8192)
def _role_of(name: str) -> tuple[str, list[str]]:
    """The role, and the name's words that say something more."""
    spaced = " ".join(words(name[:200]))
    for role, pattern in _ROLE_WORDS.items():
        if found := re.search(rf"\b({pattern})\b", spaced):
            rest = (spaced[: found.start()] + spaced[found.end() :]).split()
            return role, [word for word in rest if word not in ANSWER_WORDS | _BESIDE_A_ROLE]
    return "", []
