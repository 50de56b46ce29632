"""How often each flag is raised on simulated panels. A second figure is for small panels."""

import argparse

from paradigm_worlds import SCENARIOS, as_log, simulate_panel

from audit_helpers.paradigms.camps import find_camps
from audit_helpers.paradigms.flags import Sign, check_paradigm
from audit_helpers.paradigms.panel import measure_representation
from audit_helpers.quality.declarations import read_declarations

SMALL = {"raters": 15, "each": 60}
SMALL_ROWS = (
    "extension, raters differ in accuracy",
    "evidence, dissenters removed",
    "evidence, raters learn to conform",
    "extension, camps not logged",
)


def flag_rate(name: str, panels: int, seed: int, shape: dict[str, int]) -> float:
    """The share of panels that raise the scenario's flag; for a healthy scenario, any flag."""
    scenario, raised = SCENARIOS[name], 0
    for panel in range(panels):
        table, declared = simulate_panel(scenario, [seed, list(SCENARIOS).index(name), panel], **shape)
        log = as_log(table, declared)
        declaration = read_declarations(log.settings.dimensions, log.dimensions)["overall"]
        # The search is the slow step, and camps raise no flag where the scenario declares that they are kept.
        camps = None if declaration.aggregation in ("distribution", "vote") else find_camps(log)
        notes = check_paradigm(log, declaration, camps, measure_representation(log, declaration))
        flags = {sign.flag for sign in notes if isinstance(sign, Sign)}
        raised += scenario.flag in flags if scenario.flag else bool(flags)
    return raised / panels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--panels", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name, scenario in SCENARIOS.items():
        shapes = [{}, SMALL] if name in SMALL_ROWS else [{}]
        rates = [f"{flag_rate(name, options.panels, options.seed, shape):.1%}" for shape in shapes]
        print(name, scenario.flag or "any (healthy)", *rates, sep="\t", flush=True)


if __name__ == "__main__":
    main()
