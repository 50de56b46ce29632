"""Link a labelling tool's user ids to the raters that a plan gave the tasks to."""

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading.cells import as_text
from audit_helpers.reading.result import OWN


def link_planned_raters(rows: pd.DataFrame, file: pd.Series, guesses: list[str]) -> None:
    """Each user is the rater that most of their planned tasks were for, in all of the tool's files."""
    if OWN + "planned_rater" not in rows:
        return
    planned = as_text(rows[OWN + "planned_rater"]).rename("planned")
    done = pd.concat([rows["rater"], planned], axis=1)[planned != ""].value_counts().reset_index()
    done["share"] = done["count"] / done.groupby("rater")["count"].transform("sum")
    links = done.drop_duplicates("rater")
    if not (links["rater"] != links["planned"]).mean() > 0.5:  # The tool has the log's own ids.
        return
    if (links["share"] <= 0.5).any():
        raise InputError(
            "one user of the tool did tasks that were planned for several raters, so who they are is unknown.",
            "In the export, put each rater's own id in place of the tool's. If each task was done by the rater "
            "it was planned for, that is its planned_rater.",
            code="unlinked_raters",
        )
    # Where two users shared a rater's tasks, the one who did fewer is someone new.
    ids = links.drop_duplicates("planned").set_index("rater")["planned"]
    of_the_log = (
        (rows["rater"].isin(done["planned"]) & ~file.isin(file[planned != ""])).groupby(file).transform("any")
    )
    rows["rater"] = rows["rater"].where(of_the_log, rows["rater"].map(ids).fillna(rows["rater"]))
    guesses.append(f"Took {len(ids):,} of the tool's users for the raters that their tasks were planned for.")
