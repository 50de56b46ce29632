"""How to load each public log from a folder laid out as docs/real-logs.md says."""

from pathlib import Path

from audit_helpers import load
from audit_helpers.log.log import Log

_RANKGEN = {
    "prompt": "Input.Prefix",
    "response_a": "Input.First",
    "response_b": "Input.Second",
    "choice": "Answer.utterance",
}
LOGS = {
    "tulu": ({}, {}),
    "rankgen": (_RANKGEN, {"Text 1*": "a", "Text 2*": "b"}),
    "crowdrag": (
        {"order": "item_index", "session": "questionnaire", "choice": "coherence_logical"},
        {"N": "tie"},
    ),
    "paraphrase": ({}, {}),
    "llmfao": ({}, {}),
}


def load_public(folder: Path, name: str) -> Log:
    return load(folder / name, *LOGS[name])
