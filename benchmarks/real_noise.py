"""False alarms and recovery on real raters, items and choices, with each rater's order shuffled.

python benchmarks/real_noise.py DATA        # writes its table into docs/real_noise.csv
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from docs_table import markdown
from public_logs import LOGS, load_public

from audit_helpers.design.design import fresh_and_late
from audit_helpers.findings.pipeline import judge
from audit_helpers.log.log import Log
from audit_helpers.log.measures import measure_named
from audit_helpers.log.sessions import measure_states

PLANTED = -10
TABLE = Path(__file__).resolve().parents[1] / "docs" / "real_noise.csv"


def shuffled(log: Log, rng: np.random.Generator) -> Log:
    """Each rater keeps their own times, and meets their items in a new order. The order is then truly random."""
    judgments = log.judgments.sort_values("rater", kind="stable")
    if log.session_state is None:
        judgments = judgments.assign(order=judgments.groupby("rater").cumcount())
        judgments = judgments.join(measure_states(judgments, log.settings.session_gap))
    states = judgments.columns.intersection(
        [
            "session",
            "position",
            "career",
            "minutes",
            "since_pause",
            "came_back",
            "hour",
            "day",
            "earlier_work",
        ]
    )
    order = np.lexsort((rng.random(len(judgments)), judgments["rater"]))
    judgments = judgments.assign(**{name: judgments[name].to_numpy()[order] for name in states})
    return replace(log.with_answers(judgments), whole=None, settings=replace(log.settings, random_order=True))


def planted(log: Log, measure: str, rng: np.random.Generator) -> tuple[Log, float]:
    """Turn some choices, against the measure when late and toward it when fresh. Also gives the expected effect."""
    judgments, term = log.tested, measure_named(log, measure).values(log)
    fresh, late = fresh_and_late(judgments[log.session_state].to_numpy(dtype=float))
    state = judgments[log.session_state]
    along = (state - state.groupby(judgments["rater"]).transform("mean")) / (late - fresh) * term
    push = PLANTED / 100 * along
    turnable = (judgments["first"] - 0.5) * push < 0
    chance = (2 * push.abs() / (judgments["first"] != 0.5).mean()).clip(upper=1) * turnable
    first = judgments["first"].mask(rng.random(len(chance)) < chance, 1 - judgments["first"])
    truth = 100 * (chance * np.sign(push) * along).sum() / (along**2).sum()
    return log.with_answers(judgments.assign(first=first)), float(truth)


def measure_log(log: Log, shuffles: int) -> dict:
    measure = "side" if measure_named(log, "length").lacks(log) else "length"
    rng, rows = np.random.default_rng(0), []
    for _ in range(shuffles):
        null = shuffled(log, rng)
        shifted, truth = planted(null, measure, rng)
        found = judge(shifted, "P2", style=measure, robustness=False)
        covered = found.ci is not None and found.ci[0] <= truth <= found.ci[1]
        alarm = judge(null, "P1", robustness=False).supported
        rows.append((100 * alarm, truth, found.estimate, 100 * covered, 100 * found.supported))
    names = ["P1 false alarms (%)", "planted (points)", "mean estimate", "coverage (%)", "found (%)"]
    return {"planted in": measure, **pd.DataFrame(rows, columns=names).mean().round(1)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--shuffles", type=int, default=200)
    args = parser.parse_args()
    table = pd.DataFrame(
        [{"log": name, **measure_log(load_public(args.data, name), args.shuffles)} for name in LOGS]
    )
    print(markdown(table))
    table.assign(shuffles=args.shuffles).to_csv(TABLE, index=False)


if __name__ == "__main__":
    main()
