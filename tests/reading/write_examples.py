"""Write data/examples: the same twelve made-up judgments in each tool's export format.

Run `python tests/reading/write_examples.py`. The texts are model-written, and the raters do not exist.
"""

import csv
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

PAIRS = [
    (
        "My parcel is late, and it was a gift.",
        "That's upsetting. I'll trace it now.",
        "Please allow 5 more days.",
    ),
    ("The café charged me €4 twice.", "Refunds take 3 days.", 'Sorry! I\'ve marked one "refund due".'),
    (
        "I can't sleep before my exam.",
        "Try this:\n- no screens\n- a walk",
        "Exams are scary. What worries you most?",
    ),
    ("Which of these plans is free?", "None", "No plan is free, but Basic has a trial."),
]
START = datetime(2025, 3, 14, 17, 0, 7, tzinfo=UTC)
SIDES = {"a": "left", "b": "right", "tie": "tie"}


class Judgment(NamedTuple):
    id: int
    rater: str
    item: int
    choice: str
    time: datetime
    duration: float
    prompt: str
    a: str
    b: str

    @property
    def naive(self):
        return self.time.replace(tzinfo=None).isoformat()

    @property
    def other(self):
        """The choice on a second dimension."""
        return "a" if self.id % 3 else "b"


JUDGMENTS = [
    Judgment(
        4 * r + i + 1,
        f"00{r + 7}",
        i + 1,
        choice,
        START + timedelta(seconds=3600 * r + 95 * i),
        40.5 + i,
        *PAIRS[i],
    )
    for r, choices in enumerate(["abba", "abab", "bbba"])
    for i, choice in enumerate(choices)
]
BY_ITEM = [[j for j in JUDGMENTS if j.item == item] for item in (1, 2, 3, 4)]
LAST = JUDGMENTS[-1]


def plain():
    return [
        {
            "rater": j.rater,
            "time": j.time.isoformat(),
            "duration": j.duration,
            "prompt": j.prompt,
            "response_a": j.a,
            "response_b": j.b,
            "choice": j.choice,
        }
        for j in JUDGMENTS
    ]


def ranked_table():
    return [
        {
            "rater": j.rater,
            "time": j.time.isoformat(),
            "prompt": j.prompt,
            "response_a": j.a,
            "response_b": j.b,
            "response_c": "Ask later.",
            "ranking": "A > B = C" if j.choice == "a" else "B > A > C",
        }
        for j in JUDGMENTS
    ]


def _tasks(data, result):
    def annotation(j):
        return {
            "id": j.id,
            "completed_by": {"id": int(j.rater), "email": j.rater},
            "result": [result(j)],
            "was_cancelled": False,
            "created_at": f"{j.naive}.000000Z",
            "updated_at": "2025-04-01T00:00:00.000000Z",
            "lead_time": j.duration,
        }

    tasks = [
        {"id": js[0].item, "data": data(js[0]), "annotations": list(map(annotation, js))} for js in BY_ITEM
    ]
    tasks[0]["annotations"].append(annotation(LAST) | {"id": 99, "result": [], "was_cancelled": True})
    return [*tasks, {"id": 5, "data": data(LAST), "annotations": []}]


def label_studio():
    return _tasks(
        lambda j: {"prompt": j.prompt, "answer1": j.a, "answer2": j.b},
        lambda j: {"from_name": "comparison", "type": "pairwise", "value": {"selected": SIDES[j.choice]}},
    )


def label_studio_ranker():
    return _tasks(
        lambda j: {
            "prompt": j.prompt,
            "items": [
                {"id": k, "body": text} for k, text in zip("xyz", (j.a, j.b, "Ask later."), strict=True)
            ],
        },
        lambda j: {
            "from_name": "rank",
            "type": "ranker",
            "value": {"ranker": {"rank": list("xzy" if j.choice == "a" else "yxz")}},
        },
    )


def label_studio_min(encode=lambda value: value):
    rows = [
        {
            "prompt": j.prompt,
            "answer1": j.a,
            "answer2": j.b,
            "id": j.item,
            "comparison": encode([{"selected": SIDES[j.choice]}]),
            "annotator": j.rater,
            "annotation_id": j.id,
            "created_at": f"{j.naive}.000000Z",
            "lead_time": j.duration,
        }
        for j in reversed(JUDGMENTS)
    ]
    return [
        *rows,
        dict.fromkeys(rows[0]) | {"prompt": "Hello?", "answer1": "Hi.", "answer2": "Yes?", "id": 5},
    ]


def _assignment(j, took):
    def pacific(time):
        return time.astimezone(ZoneInfo("America/Los_Angeles")).strftime("%a %b %d %H:%M:%S %Z %Y")

    return {
        "HITId": f"HIT{j.item}",
        "AssignmentId": f"AS{j.id}",
        "WorkerId": j.rater,
        "AssignmentStatus": "Approved",
        "AcceptTime": pacific(j.time - timedelta(seconds=took)),
        "SubmitTime": pacific(j.time),
        "WorkTimeInSeconds": took,
    }


def mturk():
    rows = [
        _assignment(j, 40)
        | {
            "Input.prompt": j.prompt,
            "Input.text1": j.a,
            "Input.text2": j.b,
            "Answer.taskAnswers": json.dumps([{"choice": {"a": j.choice == "a", "b": j.choice == "b"}}]),
        }
        for j in JUDGMENTS
    ]
    return [*rows, rows[0] | {"AssignmentId": "AS99", "WorkerId": "010", "AssignmentStatus": "Rejected"}]


def mturk_several_pairs():
    rows = []
    for page in zip(JUDGMENTS[::2], JUDGMENTS[1::2], strict=True):
        row = _assignment(page[-1], 150)
        for n, j in enumerate(page, 1):
            row |= {f"Input.prompt_{n}": j.prompt, f"Input.response_a_{n}": j.a, f"Input.response_b_{n}": j.b}
            row |= {f"Answer.choice_{n}.{side}": str(j.choice == side).lower() for side in "ab"}
        rows.append(row)
    return rows


def toloka():
    rows = [
        {
            "INPUT:prompt": j.prompt,
            "INPUT:left": j.a,
            "INPUT:right": j.b,
            "OUTPUT:result": SIDES[j.choice].upper(),
            "GOLDEN:result": "RIGHT" if j.item == 2 else "",
            "ASSIGNMENT:task_id": f"t{j.item}",
            "ASSIGNMENT:assignment_id": f"as{j.id}",
            "ASSIGNMENT:worker_id": j.rater,
            "ASSIGNMENT:status": "APPROVED",
            "ASSIGNMENT:started": j._replace(time=j.time - timedelta(seconds=40)).naive,
            "ASSIGNMENT:submitted": j.naive,
        }
        for j in JUDGMENTS
    ]
    return [*rows, rows[0] | {"ASSIGNMENT:assignment_id": "as99", "ASSIGNMENT:status": "REJECTED"}]


def _chat(j, text):
    return [{"role": "user", "content": j.prompt}, {"role": "assistant", "content": text}]


def arena():
    return [
        {
            "question_id": f"q{j.item}",
            "model_a": "model-x",
            "model_b": "model-y",
            "winner": f"model_{j.choice}",
            "judge": j.rater,
            "conversation_a": _chat(j, j.a),
            "conversation_b": _chat(j, j.b),
            "turn": 1,
            "tstamp": j.time.timestamp(),
        }
        for j in JUDGMENTS
    ]


def fastchat():
    def state(j, model, text):
        messages = [["Human", "An example."], ["AI", "Its answer."], ["Human", j.prompt], ["AI", text]]
        return {"model_name": model, "offset": 2, "messages": messages}

    votes = [
        {
            "tstamp": j.time.timestamp(),
            "type": f"{SIDES[j.choice]}vote",
            "models": ["", ""],
            "states": [state(j, "model-x", j.a), state(j, "model-y", j.b)],
            "ip": f"192.0.2.{int(j.rater)}",
        }
        for j in JUDGMENTS
    ]
    return [
        {"tstamp": START.timestamp() - 30, "type": "chat", "state": votes[0]["states"][0], "ip": "192.0.2.7"},
        *votes,
    ]


def argilla():
    def response(j):
        ranks = [{"value": f"response-{n}", "rank": 1 + (j.choice != side)} for n, side in enumerate("ab", 1)]
        return {
            "id": f"r{j.id}",
            "values": {"preference": {"value": ranks}},
            "status": "submitted",
            "user_id": j.rater,
            "inserted_at": j.naive,
        }

    items = [
        {
            "id": f"record-{j.item}",
            "fields": {"prompt": j.prompt, "response-1": j.a, "response-2": j.b},
            "responses": [response(j), *map(response, others)],
            "inserted_at": "2025-03-01T00:00:00",
        }
        for j, *others in BY_ITEM
    ]
    unranked = {"preference": {"value": [{"value": "response-1"}, {"value": "response-2"}]}}
    items[0]["responses"].append(response(LAST) | {"user_id": "010", "status": "draft", "values": unranked})
    return {"items": items, "total": len(items)}


def prodigy():
    rows = [
        {
            "text": j.prompt,
            "options": [{"id": 1, "text": j.a}, {"id": 0, "text": j.b}],
            "accept": [int(j.choice == "a")],
            "answer": "accept",
            "_timestamp": int(j.time.timestamp()),
            "_annotator_id": j.rater,
            "_session_id": j.rater,
        }
        for j in JUDGMENTS
    ]
    return [*rows, rows[0] | {"accept": [], "answer": "ignore"}]


def multipref():
    def annotation(j):
        return {
            "evaluator": j.rater,
            "timestamp": j.naive.replace("T", " "),
            "time_spent": j.duration,
            "overall_pref": f"{j.choice.upper()}-is-{'clearly' if j.id % 2 else 'slightly'}-better",
            "helpful_pref": f"{j.other.upper()}-is-clearly-better",
            "truthful_pref": "Tie",
            "harmless_pref": "Tie",
        }

    return [
        {
            "comparison_id": f"c{j.item}",
            "text": j.prompt,
            "completion_a": j.a,
            "completion_b": j.b,
            "normal_worker_annotations": [annotation(j), annotation(second)],
            "expert_worker_annotations": [annotation(third)],
        }
        for j, second, third in BY_ITEM
    ]


def state_by_rater():
    return [
        {
            "rater": j.rater,
            "time": (j.time - timedelta(seconds=60)).isoformat(),
            "workload": 20 + j.id,
            "kss": j.item + 1,
        }
        for j in JUDGMENTS[::2]
    ]


def survey_template():
    return [
        {
            "team": "blue",
            "shift_start": f"2025-03-14T{start}:00:00Z",
            "shift_end": f"2025-03-14T{start + 4}:00:00Z",
            "kss": kss + late,
            "nasa_tlx": 10 * kss + 5 * late,
            "stress": kss // 2 + late,
        }
        for late, start in enumerate((12, 16))
        for kss in (3, 5, 4, 6, 2)
    ]


FILES = {
    "plain.csv": plain,
    "ranked-table.csv": ranked_table,
    "label-studio.json": label_studio,
    "label-studio-ranker.json": label_studio_ranker,
    "label-studio-min.json": label_studio_min,
    "label-studio.csv": lambda: label_studio_min(json.dumps),
    "mturk.csv": mturk,
    "mturk-several-pairs.csv": mturk_several_pairs,
    "toloka.tsv": toloka,
    "arena.json": arena,
    "fastchat.jsonl": fastchat,
    "argilla.json": argilla,
    "prodigy.jsonl": prodigy,
    "multipref.jsonl": multipref,
    "state-by-rater.csv": state_by_rater,
    "survey-template.csv": survey_template,
}


def write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".json":
            file.write(json.dumps(rows, indent=1, ensure_ascii=False) + "\n")
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        else:
            delimiter = "\t" if path.suffix == ".tsv" else ","
            writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    for name, rows in FILES.items():
        write(Path(__file__).resolve().parents[2] / "data" / "examples" / name, rows())
