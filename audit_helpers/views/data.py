"""What the log holds, and where it came from."""

import pandas as pd
from markupsafe import Markup

from audit_helpers.findings import wording
from audit_helpers.log.log import Log
from audit_helpers.model.agreement import measure_agreement
from audit_helpers.report.provenance import describe_run
from audit_helpers.views.elements import View, bullets, definitions, heading, note, table

FEWEST_FOR_AGREEMENT = 50


def overview(log: Log) -> View:
    """What the log holds, and what was set aside.

    Parameters
    ----------
    log : Log

    Returns
    -------
    View

    Examples
    --------
    >>> "3,000 judgments" in repr(ah.views.overview(log))
    True
    """
    data = log.describe()
    counts = [
        (data[name], label)
        for name, label in (
            ("judgments", "judgment"),
            ("raters", "rater"),
            ("items", log.item_word),
            ("sessions", "session"),
        )
    ]
    tiles = Markup().join(
        Markup("<li><strong>{:,}</strong> {}</li>").format(count, label if count == 1 else f"{label}s")
        for count, label in counts
        if count
    )
    left_out = [f"{count:,} with {reason}" for reason, count in data["left_out_of_tests"].items()]
    aside = sum(data["set_aside"].values())
    state = log.session_state
    unplaced = int(log.judgments[state].isna().sum()) if state else 0
    return View(Markup('<ul class="counts">{}</ul>').format(tiles)) + note(
        "This log is simulated." if log.simulated else "",
        f"It runs from {data['start'][:10]} to {data['end'][:10]}." if data["start"] else "",
        f"It has {len(log.dimensions)} dimensions, and the sections below are about {log.dimension}."
        if len(log.dimensions) > 1
        else "",
        f"Another {aside:,} judgments were set aside, for reasons listed at the end."
        if aside
        else "No judgment was set aside.",
        f"The tests leave out {wording.listed(left_out)}." if left_out else "",
        f"{unplaced:,} judgments have no time or order, and are left out of the tests along the session."
        if unplaced
        else "",
        f"{data['second_looks']:,} judgments are a rater's second look at a {log.item_word}."
        if data["second_looks"]
        else "",
    )


def agreement(log: Log) -> View:
    """How far the raters of one item agree.

    Parameters
    ----------
    log : Log

    Returns
    -------
    View

    Examples
    --------
    >>> "Krippendorff" in repr(ah.views.agreement(log))
    True
    """
    found = measure_agreement(log.tested)
    if not found.items:
        return note(f"No {log.item_word} has a second rater, so agreement cannot be measured.")
    if found.raw is None or found.alpha is None:
        return note("Every answer is the same, so agreement is undefined.")
    alike = f"make the same choice {found.raw:.0%} of the time"
    if log.kind == "ratings":
        alike = f"differ by {1 - found.raw:.0%} of the scale on average"
    return note(
        f"On the {found.items:,} {log.item_word}s with a second rater, two raters {alike}.",
        f"Krippendorff's alpha is {found.alpha:z.2f}, where 0 is what chance would give and 1 is perfect agreement.",
        f"So few {log.item_word}s say little about the rest." if found.items < FEWEST_FOR_AGREEMENT else "",
    )


def provenance(log: Log) -> View:
    """The files that were read, what was guessed about them, the settings and the versions.

    Parameters
    ----------
    log : Log

    Returns
    -------
    View

    Examples
    --------
    >>> "SHA-256" in repr(ah.views.provenance(log))
    True
    """
    run, reading = describe_run(log), log.reading
    files = pd.DataFrame(
        [
            (s.name, s.format, s.rows, Markup('<code class="hash">{}</code>').format(s.sha256))
            for s in reading.sources
        ],
        columns=["File", "Format", "Rows", "SHA-256"],
        dtype=object,
    )
    aside = pd.DataFrame(log.describe()["set_aside"].items(), columns=["Set aside because", "Judgments"])
    settings = [
        f"{name}: {spelt(value)}"
        for name, value in run["settings"].items()
        if value not in (None, {}, [], ()) and name != "dimensions"
    ]
    shown = heading("Files, settings and versions") + table(files) + table(aside)
    shown += bullets([*reading.notes, *reading.guesses])
    versions = ", ".join(f"{name} {number}" for name, number in run["versions"].items())
    return shown + definitions([("Settings", "; ".join(settings)), ("Versions", versions)])


def spelt(setting: object) -> str:
    if isinstance(setting, dict):
        return ", ".join(f"{key} = {entry}" for key, entry in setting.items())
    if isinstance(setting, list | tuple):
        return ", ".join(map(spelt, setting))
    if isinstance(setting, bool):
        return "yes" if setting else "no"
    return f"{setting:g}" if isinstance(setting, float) else str(setting)
