"""A large log's models are fitted side by side, and kept in single precision. Neither may change a finding."""

from dataclasses import replace

import pandas as pd
from trials import draw_trial

from audit_helpers import audit, find_changes
from audit_helpers import parallel as threads
from audit_helpers.findings import pipeline
from audit_helpers.model import absorbing
from audit_helpers.simulating.world import World


def test_threads_change_no_result(monkeypatch):
    monkeypatch.setattr(pipeline, "SAMPLED_JUDGMENTS", 100)
    monkeypatch.setattr(pipeline, "PLAIN_IN_ERRORS", 4)
    log = draw_trial(World(shift=-15, raters=120), 0).log
    in_turn = audit(replace(log), ["P1", "P2", "P3"]).to_dict()
    pools, pool = [], threads.ThreadPoolExecutor
    monkeypatch.setattr(threads, "ThreadPoolExecutor", lambda count: pools.append(count) or pool(count))
    for module in (threads, absorbing):
        monkeypatch.setattr(module, "LARGE_LOG", 0)
        monkeypatch.setattr(module, "THREADS", 3)
    assert audit(replace(log), ["P1", "P2", "P3"]).to_dict() == in_turn
    assert pools


def test_single_precision_changes_no_figure_that_is_shown(monkeypatch):
    log = draw_trial(World(shift=-15, raters=120), 0).log
    double = find_changes(replace(log)).table()
    monkeypatch.setattr(absorbing, "SINGLE_PRECISION_ROWS", 0)
    single = find_changes(replace(log)).table()
    pd.testing.assert_frame_equal(single, double, rtol=0, atol=1e-3)
