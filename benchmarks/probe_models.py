"""Probe two small instruction-tuned models, for the figures in docs/probe.md.

python benchmarks/probe_models.py [--cache DIR]
"""

import argparse
from pathlib import Path

from docs_table import markdown

from audit_helpers.tools.probe import summaries
from audit_helpers.tools.probe.charts import METHODS
from audit_helpers.tools.probe.collecting import LEVELS, collect
from audit_helpers.views.elements import span

MODELS = ["google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"]


def measure(cache: Path) -> dict[str, str]:
    probe = collect(cache, models=MODELS, likelihoods=True, max_new_tokens=60)
    scored = summaries.score_replies(probe.replies)
    levels = (
        summaries.by_level(scored).set_index(["model", "measure", "level"])["estimate"].unstack(sort=False)
    )
    compared = summaries.compare_models(scored[scored["level"] != "neutral"])
    compared["95% interval"] = [span(row.low, row.high, 2) for row in compared.itertuples()]
    compared = compared.rename(columns={"estimate": "difference", "hedges_g": "Hedges' g"})
    preferred = summaries.preferences(probe.margins)
    preferred["reading"] = preferred["method"].map(METHODS)
    preferred["both orders (95% interval)"] = [
        f"{row.estimate:.0f} ({span(row.low, row.high, 0)})" for row in preferred.itertuples()
    ]
    preferred = preferred.rename(columns=lambda name: name.replace("_", " "))
    orders = ["shown first", "shown second", "same winner"]
    counts = summaries.count_replies(scored)[["model", "replies", "empty", "not_english", "cut_off", "words"]]
    tables = {
        "replies": (
            counts.set_axis(["model", "replies", "empty", "not English", "cut off", "mean words"], axis=1),
            0,
        ),
        "levels": (levels[list(LEVELS)].reset_index(), 1),
        "compared": (compared[["measure", "difference", "95% interval", "Hedges' g"]], 2),
        "preferred": (preferred[["model", "reading", "both orders (95% interval)", *orders]], 0),
    }
    return {name: markdown(table.map(_shown, digits=digits)) for name, (table, digits) in tables.items()}


def _shown(cell: object, digits: int) -> str:
    return (
        f"{cell:z.{digits}f}".replace("-", "−") if isinstance(cell, float) else str(cell).rpartition("/")[2]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path("out/probe/cache"))
    args = parser.parse_args()
    for text in measure(args.cache).values():
        print(text, end="\n\n")


if __name__ == "__main__":
    main()
