"""Write api.md from the docstrings: python docs/write_api.py"""

import inspect
import re
from pathlib import Path

import audit_helpers as ah

LOG_METHODS = ("table", "where", "assign", "with_style")
# Copied notebooks may still call these, but ours have no more use for them.
SUPERSEDED = {
    "charts": ("change_with_state", "findings", "score_distribution", "sensitivity", "shift_by_panel_size"),
    "views": ("answers", "enable_views", "pace", "sizes", "trained_models"),
}
INTRODUCTION = """# API

<!-- Written by docs/write_api.py from the docstrings. Edit those. -->

Everything is under `import audit_helpers as ah`, and `help(ah.NAME)` gives the same text with an example.
The [tutorial](tutorial.md) shows the main names at work. Later releases keep all of them working.
"""


def public_names() -> dict[str, object]:
    """Every documented function and class, by the name that a notebook calls it."""
    names, sections = {}, {}
    for name in ah.__all__:
        value = getattr(ah, name)
        (sections if inspect.ismodule(value) else names)[name] = value
    names |= {f"Log.{name}": getattr(ah.Log, name) for name in LOG_METHODS}
    names = dict(sorted(names.items(), key=lambda entry: entry[0].lower()))
    for section, module in sections.items():
        for name in module.__all__:
            value = getattr(module, name)
            if callable(value) and name not in SUPERSEDED.get(section, ()):
                names[f"{section}.{name}"] = value
    return names


def _call(name: str, value: object) -> str:
    if not inspect.isfunction(value):
        return f"ah.{name}"
    signature = inspect.signature(value)
    bare = [
        each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"
    ]
    called = name.replace("Log.", "log.") if name.startswith("Log.") else f"ah.{name}"
    return f"{called}{signature.replace(parameters=bare, return_annotation=signature.empty)}"


def _entries(section: str) -> list[str]:
    """A numpy-style section as a list: each unindented line, with the indented ones under it."""
    entries = []
    for head, body in re.findall(r"^(\S.*)\n?((?:^ +.*\n?)*)", section, re.MULTILINE):
        name, _, kind = head.partition(" : ")
        described = f": {' '.join(body.split())}" if body else ""
        entries.append(f"`{name}` ({kind}){described}" if kind else f"`{name}`{described}")
    return entries


def page() -> str:
    core, sections = [], {}
    for name, value in public_names().items():
        text, *parts = re.split(r"\n\n(\w+)\n-{3,}\n", inspect.getdoc(value) or "")
        named = dict(zip(parts[::2], parts[1::2], strict=True))
        section = name.partition(".")[0]
        if section in (name, "Log"):
            lines = [f"- {entry}" for entry in _entries(named.get("Parameters", ""))]
            lines += [f"- Returns {entry}" for entry in _entries(named.get("Returns", ""))]
            core.append(
                "\n\n".join([f"### {name}", f"`{_call(name, value)}`", text, "\n".join(lines)]).strip()
            )
        else:
            summary = " ".join(text.partition("\n\n")[0].split())
            sections.setdefault(section, []).append(f"| `{name.partition('.')[2]}` | {summary} |")
    tables = [
        "\n".join([f"## ah.{section}", "", "| name | what it gives |", "| --- | --- |", *rows])
        for section, rows in sections.items()
    ]
    return "\n\n".join([INTRODUCTION.strip(), "## The audit", *core, *tables]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
