"""How often the table of changes and the search for a lead are right, on simulated vendors' deliveries.

python benchmarks/changes.py [LOGS]   # 100 by default; rewrites the table in docs/changes.md
"""

import sys
from collections import defaultdict
from pathlib import Path

import pandas as pd
from docs_table import markdown, write_table
from trials import draw_trial

import audit_helpers as ah
from audit_helpers.settings import Settings
from audit_helpers.simulating.catalogue import EVERY_WORLD

DOCS = Path(__file__).resolve().parents[1] / "docs" / "changes.md"
FIRST_SEED = 1000  # The estimator was built on lower ones.


def outcomes(world: str, seed: int) -> dict[str, bool]:
    trial = draw_trial(EVERY_WORLD[world], seed, Settings(by=("site", "category")))
    log = trial.log
    lead = {"the search gives a lead": ah.find_lead(log, embed=trial.pool.embed).found}
    if world == "vendor-unnamed-taste":
        return lead
    changes = ah.find_changes(log)
    named = {(member.measure, member.group) for member in changes.worth_naming}
    in_groups = {row for row in named if row[1] is not None}
    if world == "vendor-clean":
        return {
            "any row is supported": any(member.supported for member in changes.members),
            "any groups are said to differ": bool(changes.differences),
            **lead,
        }
    return {
        "the fall in the strongest grade is found": ("strength", None) in named,
        "the gain for flattery is found": ("sycophancy", None) in named,
        "the rushing is put down to the right site": ("seconds", "south") in in_groups,
        "any other group is named": bool(in_groups - {("seconds", "south")}),
        **lead,
    }


def main(logs: int) -> None:
    counts: dict[tuple[str, str], int] = defaultdict(int)
    for world in ("vendor", "vendor-clean", "vendor-unnamed-taste"):
        for seed in range(FIRST_SEED, FIRST_SEED + logs):
            for outcome, happened in outcomes(world, seed).items():
                counts[f"`{world}`", outcome] += happened
        print(f"{world} is done.", flush=True)
    rows = [(*key, f"{count} of {logs}") for key, count in counts.items()]
    table = pd.DataFrame(rows, columns=["world", "outcome", "logs"])
    print(table.to_string(index=False))
    write_table(DOCS, "changes", markdown(table))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
