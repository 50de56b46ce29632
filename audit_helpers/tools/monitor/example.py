"""A simulated history, for the dashboard to show when it is given none."""

from audit_helpers.log.loading import load
from audit_helpers.simulating.deliveries import simulate_weeks
from audit_helpers.simulating.world import World
from audit_helpers.tools.monitor.review import Review, review_log


def example_review(weeks: int = 12) -> Review:
    """Review a simulated team whose taste for authenticity shifts by 7 points in its last four weeks.

    Parameters
    ----------
    weeks : int
        How long the team has worked.

    Returns
    -------
    Review

    Examples
    --------
    >>> ah.monitor.example_review(weeks=1).simulated
    True
    """
    return review_log(load(simulate_weeks(World(shift=-7), weeks, seed=0, clean_weeks=max(weeks - 4, 0))))
