"""Audit preference data for rater state shift.

    import audit_helpers as ah

    log = ah.load("batch.jsonl", by=["site"])       # read, score, and place each judgment in its session
    log.table()                                     # look at it
    ah.estimate_shift(log, "ties", by="site")       # ask one question
    ah.audit(log)                                   # ask them all

`help` on any name says what it takes and gives, with an example. In those, `log` is `ah.load(ah.simulate(
"shift", judgments=3000).judgments)`. What `__all__` names keeps working in later releases.
"""

import lazy_loader

# The names are listed in __init__.pyi. Each is imported when first used, so that the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
