"""Mix sentinels into a queue of ordinary tasks at random, and say what power they give."""

import math
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import orjson
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.findings.wording import counted
from audit_helpers.log.gaps import missing_for_style, raw_gap
from audit_helpers.log.log import Log
from audit_helpers.log.sentinels import Sentinel, SentinelKey, shipped_bank
from audit_helpers.model.sentinels import CONTRAST, sentinel_precision
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text
from audit_helpers.reading.chats import SYSTEM, USER
from audit_helpers.reading.files import whole_table
from audit_helpers.reading.messages import as_messages
from audit_helpers.settings import Settings
from audit_helpers.tools.plan.pairs import BANK_COLUMNS, TEXTS, as_bank, as_tasks
from audit_helpers.tools.plan.plans import IMPORTING, Description, Plan, Work, numbered, percent, roughly
from audit_helpers.tools.plan.rehearsal import Team
from audit_helpers.tools.plan.request import Request

QUEUE, KEY, CLEAREST = "queue.jsonl", "sentinel_key.json", "clearest_pairs.csv"
CLEAREST_PAIRS = 200
FEWEST_OF_A_KIND = 10
# Assumed: the correlation between two raters' answers to one sentinel, which they meet at much the same minute.
SHARED_BY_RATERS = 0.15
# The queue has plain columns, so the settings that read a past log do not apply.
_CARRIED_OVER = ("style", "smallest_effect", "session_gap", "timezone", "seed")
_COUNTER = r"^(|.*[^0-9])([0-9]{1,15})([^0-9]*)$"
_NOT_AN_ID = r"\s|\d{4}-\d\d-\d\d(?:$|T)|\d:\d\d"
_ID_TRIES = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class SentinelPlan(Plan):
    size_name = "sentinels"
    tasks: pd.DataFrame | None
    """None if the plan is only sized, on a past log."""
    tasks_sha256: str
    bank: list[Sentinel]
    ordinary: int
    """The slots that hold a task of the user's."""
    log: Log | None

    @property
    def size(self) -> int:
        return len(self.schedule) - self.ordinary

    @property
    def judgments(self) -> int:
        return self.size * (1 if self.request.raters else self.request.overlap or 1)

    def describe(self) -> Description:
        needed = roughly(self.size * self.times_needed)
        # Without a past log, this queue is taken for a week's work.
        in_a_queue = len(self.schedule) * self.judgments / self.size
        weeks = math.ceil(self.times_needed * in_a_queue / (self.team.weekly or in_a_queue))
        pace = "at the log's pace" if self.team.weekly else "if this is one week's work"
        origin = ", written by a model" if self.bank == shipped_bank() else ""
        on_sentinels = CONTRAST * self.request.shift
        return Description(
            title="Plan for sentinels, and pre-registration",
            headline=f"{self.size:,} sentinels among {self.ordinary:,} tasks {self.what_it_gives()} "
            f"On sentinels, whose contrast is strong, that would show as {on_sentinels:g} points.",
            cautions=self._cautions(),
            design={
                "Queues": "One for each rater." if self.request.raters else "One, which all raters share.",
                "An answer": f"{percent(self.request.power)} power takes about {needed:,} sentinels, which is "
                f"{counted(weeks, 'week')} {pace}.",
                "Sentinels": f"Pairs that differ in {self.style.noun}, from a bank of {len(self.bank):,}{origin}. "
                "Each has a random slot and side.",
            },
            test=f"From fresh to late in a session, raters change how often they choose {self.style.more} of a "
            "sentinel. The test is two-sided, and redraws each sentinel's slot within its session. The mirrors "
            "take out noise, and the pure pairs must bear the shift out.",
            secondary=[],
            assumed=[
                *self.team_figures("ties", "seconds"),
                ("The shift on sentinels", f"{on_sentinels:g} points", f"a gap of {CONTRAST} SD, assumed"),
            ],
            steps=[] if self.tasks is None else _STEPS,
            inputs="EXPORT",
            figures={
                "sentinels": self.size,
                "tasks": self.ordinary,
                "sentinels_needed": needed,
                "weeks": weeks,
            },
        )

    def _cautions(self) -> list[str]:
        lines, pairs = [self.shortfall()], len(self.bank)
        asked = self.request.count_sentinels(self.ordinary)
        if self.size > pairs and not self.request.raters:
            lines.append(
                f"The bank has {pairs:,} pairs, so each comes round again, {pairs:,} sentinels later. Only a "
                f"rater's first look counts, and the power is for {self.team.raters} raters who share out the "
                "queue. If each does all of it, give their number as --overlap, and no pair will return."
            )
        elif asked - self.size > (self.request.raters or 0):
            lines.append(
                f"A rater sees a pair once, so the bank allows only {self.size:,} of the {asked:,} asked for."
            )
        if self.log is not None and not missing_for_style(self.log, self.settings.style):
            lines.append(f"{CLEAREST} quotes the log's clearest pairs, for someone to pick a --bank from.")
        return [line for line in lines if line]

    def work(self) -> Work:
        tables = {} if self.log is None else _clearest_pairs(self.log)
        if self.tasks is None:
            return Work(tables=tables)
        schedule, rng = self.schedule, np.random.default_rng([self.settings.seed, 1])
        is_sentinel = (schedule["sentinel"] >= 0).to_numpy()
        slots = schedule[is_sentinel]
        neighbours = _neighbours(self.tasks, slots["task"].to_numpy(), rng)
        shown, texts = [], []
        for slot, beside in zip(slots.itertuples(), neighbours["prompt"], strict=True):
            pair = self.bank[slot.sentinel]
            prompt = _after_system_turns(beside, pair.prompt)
            shown.append(replace(pair, prompt=prompt))
            sides = (pair.styled, pair.plain) if slot.styled_first else (pair.plain, pair.styled)
            texts.append((prompt, *sides))
        sentinels = neighbours.assign(**pd.DataFrame(texts, columns=TEXTS, dtype=object))
        rows = np.where(is_sentinel, len(self.tasks) + np.cumsum(is_sentinel) - 1, schedule["task"])
        queue = pd.concat([self.tasks, sentinels], ignore_index=True).take(rows).reset_index(drop=True)
        if self.request.raters:
            queue["planned_queue"] = numbered("slot", schedule["queue"])
        return Work(tasks=queue, name=QUEUE, tables=tables, key=self._key(shown))

    def _key(self, shown: list[Sentinel]) -> SentinelKey:
        slots = Counter(map(orjson.dumps, shown))  # A chat's list of turns has no hash.
        for pair in self.bank:
            slots.setdefault(orjson.dumps(pair), 0)
        return SentinelKey(
            style=self.settings.style,
            tasks=self.ordinary,
            tasks_sha256=self.tasks_sha256,
            sentinels=[Sentinel(**orjson.loads(each) | {"slots": count}) for each, count in slots.items()],
        )


_STEPS = [
    'Tell raters first: "A few checks are mixed in with the tasks. They are paid like any other, and they judge '
    'no one: they test how the work is organised." Do not say which tasks they are, or which style is studied.',
    f"Serve {QUEUE} in its order. Show raters only the prompt and the responses.",
    IMPORTING,
    f"Keep {KEY} from raters and vendors. It alone says which tasks are sentinels.",
    "Export whole sessions, with each answer's rater, time and texts. The ordinary work places the sentinels.",
]


def plan_sentinels(
    request: Request,
    team: Team,
    settings: Settings,
    log: Log | None,
    tasks_path: str | Path | None,
    bank_path: str | Path | None,
) -> SentinelPlan:
    """Without tasks, the plan is for a queue as long as the log."""
    if bank_path is not None:
        with whole_table(bank_path, Settings(encoding=settings.encoding)) as (table, _):
            bank = as_bank(table)
    elif settings.style == "authenticity":
        bank = shipped_bank()
    else:
        cause = f"The shipped sentinels differ in authenticity, not {settings.style}."
        raise InputError(cause, "Give a --bank.")
    tasks, sha256 = None, ""
    count = 0 if log is None else len(log.judgments)
    if tasks_path is not None:
        with whole_table(tasks_path, settings) as (table, file):
            tasks = as_tasks(table, settings)
        bank = _not_among(tasks, bank)
        sha256, count = file.sha256, len(tasks)
    pure = sum(sentinel.kind == "pure" for sentinel in bank)
    if min(pure, len(bank) - pure) < FEWEST_OF_A_KIND:
        raise InputError(
            f"the bank has too few pairs: {pure} pure and {len(bank) - pure} mirror, apart from any that are tasks.",
            f"Give at least {FEWEST_OF_A_KIND} of each kind. It takes both to tell a change of taste from noise.",
            file=Path(bank_path or "the shipped bank").name,
        )
    # Each week's tasks get a draw of their own, and the same tasks the same one in any format.
    opening = b"" if tasks is None else orjson.dumps(tasks["prompt"].iloc[:20].tolist())
    rng = np.random.default_rng([settings.seed, zlib.crc32(opening)])
    schedule = draw_slots(request, count, len(bank), rng)
    return SentinelPlan(
        request=request,
        settings=Settings(**{name: getattr(settings, name) for name in _CARRIED_OVER}),
        team=team,
        precision=sentinel_precision(_telling_answers(schedule, request, team), team.ties),
        schedule=schedule,
        tasks=tasks,
        tasks_sha256=sha256,
        bank=bank,
        ordinary=int((schedule["sentinel"] < 0).sum()),
        log=log,
    )


def _not_among(tasks: pd.DataFrame, bank: list[Sentinel]) -> list[Sentinel]:
    """A pair that is also a task would be taken for a sentinel in a slot that chance did not give it."""
    replies = [reply for sentinel in bank for reply in (sentinel.styled, sentinel.plain)]
    alike = tasks.loc[tasks["response_a"].isin(replies), ["response_a", "response_b"]]
    taken = set(map(frozenset, alike.map(str).to_numpy()))
    return [sentinel for sentinel in bank if frozenset((sentinel.styled, sentinel.plain)) not in taken]


def draw_slots(request: Request, tasks: int, pairs: int, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each slot, in order: its `queue`, its `task` or the one before, and its `sentinel` or -1.

    A pair returns only in a queue that raters share out, and then as late as it can.
    """
    queues, overlap = request.raters or 1, request.overlap or 1
    blocks = np.array_split(np.arange(tasks), queues)
    copies = overlap if request.raters else 1
    most = pairs if max(queues, overlap) > 1 else math.inf
    wanted = request.count_sentinels(tasks * copies)
    if tasks < queues or not wanted:
        raise InputError(f"{tasks:,} tasks are too few for these sentinels.", "Give more, or a larger share.")
    parts = []
    for queue in range(queues):
        own = np.concatenate([blocks[(queue + step) % queues] for step in range(copies)])
        count = int(min((wanted + queue) // queues, most))
        sentinel = np.full(len(own) + count, -1)
        slots = np.sort(rng.choice(len(sentinel), count, replace=False))
        sentinel[slots] = np.resize(rng.permutation(pairs), count)
        before = (np.cumsum(sentinel < 0) - 1).clip(min=0)
        parts.append(pd.DataFrame({"queue": queue, "task": own[before], "sentinel": sentinel}))
    schedule = pd.concat(parts, ignore_index=True)
    return schedule.assign(styled_first=rng.random(len(schedule)) < 0.5)


def _telling_answers(schedule: pd.DataFrame, request: Request, team: Team) -> float:
    """How many independent first looks the sentinels are worth."""
    returns = schedule.loc[schedule["sentinel"] >= 0, "sentinel"].value_counts()
    if request.raters:
        return returns.sum()
    if (overlap := request.overlap or 1) > 1:
        return returns.sum() * overlap / (1 + SHARED_BY_RATERS * (overlap - 1))
    return team.raters * (1 - (1 - 1 / team.raters) ** returns).sum()


def _neighbours(tasks: pd.DataFrame, beside: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """The rows that sentinels take their columns from, with new ids. A gold answer would be held against raters."""
    ordinary = np.ones(len(tasks), dtype=bool)
    for column in names.named(tasks.columns, [*names.synonyms("gold"), *names.synonyms("attention_check")]):
        ordinary &= as_text(tasks[column]).str.lower().isin(["", "0", "false", "no"]).to_numpy()
    if len(rows := np.flatnonzero(ordinary)):
        beside = rows[(np.searchsorted(rows, beside, side="right") - 1).clip(min=0)]
    copies = tasks.take(beside).reset_index(drop=True)
    for column in tasks.columns.difference(TEXTS):
        kind = pd.api.types.infer_dtype(tasks[column])
        top = as_text(tasks[column].iloc[:1_000])
        if kind in ("integer", "string") and top.is_unique and not top.str.contains(_NOT_AN_ID).any():
            taken = as_text(tasks[column])
            ids = _free_numbers(taken, beside) or _mixed_ids(taken, beside, rng)
            copies[column] = pd.Series(map(int, ids) if kind == "integer" else ids, dtype=tasks[column].dtype)
    return copies


def _free_numbers(ids: pd.Series, beside: np.ndarray) -> list[str] | None:
    """If the ids are a counter, the nearest unused one to each of those at `beside`."""
    if not ids.str.fullmatch(_COUNTER).all():
        return None
    numbers = ids.str.replace(_COUNTER, r"\2", regex=True).astype("int64").to_numpy()
    used = np.unique(numbers)
    counts_up = (np.diff(numbers) >= 0).mean() > 0.9
    if not counts_up and np.ptp(used) >= 3 * len(used):
        return None
    between = ((used[:-1] + used[1:]) // 2)[np.diff(used) > 1]
    free = np.append(between, used[-1] + 1 + np.arange(len(beside)))
    # In order, each takes the first free number that is past both its neighbour and the last one taken.
    order = np.argsort(numbers[beside], kind="stable")
    turn = np.arange(len(beside))
    nearest = np.maximum.accumulate(np.searchsorted(free, numbers[beside][order]) - turn) + turn
    new = free[nearest][np.argsort(order)]
    parts = ids.iloc[beside].str.extract(_COUNTER).to_numpy()
    return [f"{head}{number:0{len(old)}}{tail}" for (head, old, tail), number in zip(parts, new, strict=True)]


def _mixed_ids(ids: pd.Series, beside: np.ndarray, rng: np.random.Generator) -> list[str]:
    """Unused ids that take each character from the same place in another id."""
    taken, made = set(ids.tolist()), []
    others = ids.sample(min(len(ids), 1_000), random_state=rng).tolist()
    alike = {size: list(same) for size, same in groupby(sorted(others, key=len), len)}
    for new_id in ids.iloc[beside]:
        donors, tries = alike.get(len(new_id), [new_id]), 0
        while new_id in taken:
            drawn = rng.integers(len(donors), size=len(donors[0]))
            new_id = "".join(donors[donor][at] for at, donor in enumerate(drawn))
            if tries > _ID_TRIES:
                new_id += str(tries)
            tries += 1
        taken.add(new_id)
        made.append(new_id)
    return made


def _after_system_turns(neighbour: str | list[dict], prompt: str | list[dict]) -> str | list[dict]:
    """Where tasks open with a system prompt, a sentinel without one would stand out."""
    system = [turn for turn in neighbour if turn["role"] == SYSTEM] if isinstance(neighbour, list) else []
    return [*system, *as_messages(prompt, USER)] if system else prompt


def _clearest_pairs(log: Log) -> dict[str, pd.DataFrame]:
    """In the form of a bank, with each `kind` left to fill in. Raters' answers play no part."""
    if missing_for_style(log, log.settings.style):
        return {}
    gaps = raw_gap(log, log.settings.style).groupby(log.tested["pair_key"]).first().rename("gap")
    pairs = log.pairs.join(gaps, on="pair_key").query("abs(gap) > 0")
    pairs = pairs.loc[pairs["gap"].abs().nlargest(CLEAREST_PAIRS).index]
    first, second, ahead = pairs["first"], pairs["second"], pairs["gap"] > 0
    bank = pairs.assign(kind="", styled=first.where(ahead, second), plain=second.where(ahead, first))
    return {CLEAREST: bank[list(BANK_COLUMNS)]}
