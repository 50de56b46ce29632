"""Write api.md, the index to help(): python docs/write_api.py"""

import inspect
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

Everything is under `import audit_helpers as ah`.
This page is an index: `help(ah.NAME)` gives the parameters and an example.
The [tutorial](tutorial.md) shows the main names at work."""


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


def page() -> str:
    core, sections = [], {}
    for name, value in public_names().items():
        section, _, within = name.partition(".")
        if section in (name, "Log"):
            summary = " ".join((inspect.getdoc(value) or "").partition("\n\n")[0].split())
            core.append(f"| `{name}` | {summary.partition('. ')[0].removesuffix('.')} |")
        else:
            sections.setdefault(section, []).append(f"`{within}`")
    groups = [f"| `ah.{section}` | {', '.join(names)} |" for section, names in sections.items()]
    tables = [
        ["| name | what it gives |", "| --- | --- |", *core],
        ["| section | names |", "| --- | --- |", *groups],
    ]
    return "\n\n".join([INTRODUCTION, *("\n".join(table) for table in tables)]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
