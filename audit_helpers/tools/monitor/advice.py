"""What to do next. Whatever is advised here, the monitor accepts."""

from audit_helpers.errors import Reason
from audit_helpers.log.measures import Kind
from audit_helpers.tools.monitor.alerts import Alert, AlertKind
from audit_helpers.tools.monitor.compatibility import CANNOT_SCORE
from audit_helpers.tools.monitor.periods import Periods

KEEP_GOING = "Nothing needs doing. Add the next delivery when it comes."
KEEP_WATCHING = (
    "Add the next delivery: a real shift will raise an alert. To know sooner, audit that period's files with "
    "rater-audit run."
)
_FOR_A_PROCESS: dict[AlertKind, str] = {
    "overload": "Ask whether quotas or deadlines have risen, and spread the work over more raters.",
    "speed": "Sort your own log by duration to find the fast judgments, and have them redone.",
    "two_sessions": "Ask the vendor whether accounts are shared. Each person needs an id of their own.",
    "changed_rows": "Ask the vendor why past labels changed, before you train on either version.",
}
_NEEDS_A_CLOCK = ("no_order", "no_clock", "unmarked_sessions")


def for_an_alert(alert: Alert, periods: Periods) -> str:
    if alert.kind in _FOR_A_PROCESS:
        return _FOR_A_PROCESS[alert.kind]
    if alert.along == "hour":
        return "Audit those files with rater-audit run, and see what differs late in the day: the work, or its hours."
    if periods.measure(alert.measure).kind is Kind.TASTE:
        return (
            "Before training on these labels, remove the shift with rater-audit correct. For other remedies and "
            "their costs, audit the same files with rater-audit run."
        )
    return (
        "Audit those files with rater-audit run, which says what this costs a model and which labels to redo."
    )


def for_blindness(reason: Reason) -> str:
    """The estimator's remedy, and what more it takes where earlier deliveries are already kept."""
    if reason.code in _NEEDS_A_CLOCK:
        return f"{reason.remedy} Give a log with times to a new --history, as this one has none."
    if reason.code in CANNOT_SCORE:
        return f"{reason.remedy} This history will take the change. New scores apply only to new rows."
    return reason.remedy
