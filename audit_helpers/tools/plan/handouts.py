"""The one writer of a plan's files: its tasks as JSON Lines, for Label Studio and for Argilla, and its settings."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

import orjson
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.sentinels import read_key
from audit_helpers.reading import names
from audit_helpers.reading.cells import cell_text
from audit_helpers.reading.chats import MODEL, USER, read_messages
from audit_helpers.reading.messages import as_messages
from audit_helpers.report.publishing import read_results
from audit_helpers.report.record import file_hash
from audit_helpers.storage.config import CONFIG_NAME, write_config
from audit_helpers.storage.results import write_csv
from audit_helpers.tools.plan.plans import Plan, Work
from audit_helpers.tools.plan.second_looks import SECOND_LOOKS
from audit_helpers.tools.plan.sentinels import CLEAREST, KEY
from audit_helpers.tools.plan.study import SCHEDULE, SURVEY

# Label Studio takes a file of 250 MB at most.
TASKS_A_FILE = 25_000
_QUESTIONS = {"choice": "Which response is better?", "rating": "How do you rate it?"}
# A tool exports each column of a task beside the answer, where these would be read as facts about the answer.
_OF_THE_ANSWER = (
    *("rater", "choice", "rating", "time", "started", "order", "duration", "session", "status", "swapped"),
    *("rationale", "review", "prelabel", "best", "machine", "source", "annotator_kind", "annotation_id"),
)


def write_handouts(plan: Plan, folder: str | Path) -> dict[str, str]:
    """Write the files that the work is run from: audit.toml, and the tasks if the plan has any.

    Parameters
    ----------
    plan : Plan
        From `make_plan`.
    folder : path
        It is refused if it holds a schedule that someone has edited, or the key to another queue's sentinels.

    Returns
    -------
    dict
        The name of audit.toml, the key and each CSV file, with its SHA-256.

    Examples
    --------
    >>> plan = ah.plan.make_plan(ah.plan.Request(shift=12, budget=600), effort=0.05)
    >>> list(ah.plan.write_handouts(plan, f"{out_dir}/study"))
    ['audit.toml']
    """
    folder, work = Path(folder), plan.work()
    settings, written = plan.settings, [CONFIG_NAME, *work.tables]
    refuse_to_replace_work(folder, work.key.tasks_sha256 if work.key else None)
    folder.mkdir(parents=True, exist_ok=True)
    if work.tasks is not None:
        _write_tasks(work, work.tasks, plan.team.answers, folder)
    for name, table in work.tables.items():
        write_csv(table, folder / name)
    if work.key:
        (folder / KEY).touch(mode=0o600)
        (folder / KEY).write_bytes(orjson.dumps(work.key, option=orjson.OPT_INDENT_2))
        settings = replace(settings, sentinel_key=str(folder / KEY))
        written.append(KEY)
    write_config(folder / CONFIG_NAME, settings, folder_moves=True)
    return {name: file_hash(folder / name) for name in written}


def refuse_to_replace_work(folder: Path, tasks_sha256: str | None) -> None:
    """An edited table may hold the only copy of people's answers, and a key is needed until its queue is audited."""
    try:
        written = dict(read_results(folder)["files"])
    except (OSError, ValueError, KeyError, TypeError):
        written = {}
    for name in (SCHEDULE, SURVEY, SECOND_LOOKS, CLEAREST, CONFIG_NAME):
        if (folder / name).is_file() and file_hash(folder / name) != written.get(name):
            cause = f"{folder / name} was edited, or is not from a plan, and would be lost."
            raise InputError(cause, "Give another --out.")
    if (key := folder / KEY).is_file() and read_key(str(key)).tasks_sha256 != tasks_sha256:
        raise InputError(f"{key} is the key to another queue, and would be lost.", "Give another --out.")


class _Form(NamedTuple):
    """What a tool puts before a rater."""

    shown: list[str]
    chats: list[str]
    """The shown columns that hold lists of messages."""
    question: str
    answers: Sequence[str]


def _write_tasks(work: Work, tasks: pd.DataFrame, answers: Sequence[str], folder: Path) -> None:
    is_pair = "response_b" in tasks
    responses = ["response_a", "response_b"] if is_pair else ["response"]
    notices = ["notice"] if work.assigned else []
    shown = list(tasks.filter([*notices, "prompt", *responses]))
    tasks, chats = _in_turns(tasks, responses)
    with (folder / work.name).open("wb") as file:
        file.writelines(_as_json(b"%b\n", tasks))

    label_studio, argilla = folder / "label_studio", folder / "argilla"
    form = _Form(shown, chats, "choice" if is_pair else "rating", answers)
    for tool in (label_studio, argilla):
        tool.mkdir(exist_ok=True)
    (label_studio / "config.xml").write_text(_label_studio_config(form), encoding="utf-8")
    (argilla / "settings.json").write_text(_argilla_settings(form))

    misread = names.named(tasks.columns, list(chain(*map(names.synonyms, _OF_THE_ANSWER))))
    prefix = "planned" if work.assigned else "task"
    renamed = {name: "_".join([prefix, *names.words(name)]) for name in misread}
    seen = tasks.rename(columns=renamed).assign(**tasks[chats].map(_as_seen))
    for name, queue in seen.groupby("planned_queue") if "planned_queue" in seen else [("tasks", seen)]:
        for number, start in enumerate(range(0, len(queue), TASKS_A_FILE), 1):
            part = queue.iloc[start : start + TASKS_A_FILE]
            file_name = f"{name}.json" if len(queue) <= TASKS_A_FILE else f"{name}-{number:03}.json"
            _write_array(label_studio / file_name, b'{"data":%b}', part)
            parts = part[shown], part.drop(columns=shown)
            _write_array(argilla / file_name, b'{"fields":%b,"metadata":%b}', *parts)


def _write_array(path: Path, record: bytes, *parts: pd.DataFrame) -> None:
    path.write_bytes(b"[\n%b]" % b",\n".join(_as_json(record, *parts)))


def _in_turns(tasks: pd.DataFrame, responses: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """If any prompt is a chat, all become lists of messages, and so for responses. Also gives those columns."""
    chats = []
    for role, columns in ((USER, tasks.filter(["prompt"])), (MODEL, tasks.filter(responses))):
        if any(pd.api.types.infer_dtype(columns[name]) != "string" for name in columns):
            tasks = tasks.assign(**columns.astype(object).map(as_messages, role=role))
            chats += list(columns)
    return tasks, chats


def _as_seen(chat: object) -> list[dict[str, str]]:
    """Both tools show only a role and a text for each turn."""
    return [{"role": turn.role, "content": turn.text} for turn in read_messages(chat) or ()]


def _as_json(record: bytes, *parts: pd.DataFrame) -> Iterator[bytes]:
    """Each row as `record`, which has a %b for the object that each of `parts` makes of it.

    Filling in a template is five times as fast as making a dict of each row.
    """
    objects, columns = [], []
    as_text = repeat(lambda cell: cell_text(cell) or None)
    for part in parts:
        fields = [orjson.dumps(name).replace(b"%", b"%%") + b":%b" for name in part]
        objects.append(b"{%b}" % b",".join(fields))
        columns += [map(orjson.dumps, part[name].tolist(), as_text) for name in part]
    template = record % tuple(objects)
    try:
        yield from (template % row for row in zip(*columns, strict=True))
    except TypeError as error:
        cause = f"A task cannot be written as JSON ({error})."
        raise InputError(cause, "Save that column as text.") from None


def _title(column: str) -> str:
    return "Note" if column == "notice" else column.replace("_", " ").title()


def _label_studio_config(form: _Form) -> str:
    shown, chats, question, answers = form

    def panel(name: str) -> str:
        turns = ' layout="dialogue" nameKey="role" textKey="content"'
        tag, options = ("Paragraphs", turns) if name in chats else ("Text", "")
        text = f'<{tag} name="shown_{name}" value="${name}"{options}/>'
        return f'<View style="flex: 1"><Header value="{_title(name)}" size="5"/>{text}</View>'

    responses = [name for name in shown if name.startswith("response")]
    lines = [
        *(panel(name) for name in shown if name not in responses),
        '<View style="display: flex; gap: 2em; margin-top: 1em">',
        *(f"  {panel(name)}" for name in responses),
        "</View>",
        f'<Header value="{_QUESTIONS[question]}"/>',
        f'<Choices name="{question}" toName="shown_{shown[-1]}" choice="single" showInline="true" required="true">',
        *(f"  <Choice value={quoteattr(answer)}/>" for answer in answers),
        "</Choices>",
    ]
    return "<View>\n  " + "\n  ".join(lines) + "\n</View>\n"


def _argilla_settings(form: _Form) -> str:
    shown, chats, question, answers = form
    kinds = {name: {"type": "chat" if name in chats else "text", "use_markdown": False} for name in shown}
    labels = [{"value": answer, "text": answer} for answer in answers]
    options = {"type": "label_selection", "options": labels}
    settings = {
        "fields": [{"name": name, "title": _title(name), "settings": kinds[name]} for name in shown],
        "questions": [{"name": question, "title": _QUESTIONS[question], "settings": options}],
        "allow_extra_metadata": True,
    }
    return json.dumps(settings, indent=1)
