"""What only a large log goes through, with the thresholds lowered: threads, single precision and samples."""

import gc
from dataclasses import replace

import pandas as pd
import pytest
from trials import draw_trial

import audit_helpers as ah
from audit_helpers import parallel
from audit_helpers.findings import pipeline
from audit_helpers.model import absorbing
from audit_helpers.simulating.world import World


@pytest.fixture(scope="module")
def log():
    """`replace` gives it anew, with nothing remembered."""
    return draw_trial(World(shift=-15, raters=120), 0).log


def take_as_large(monkeypatch, threads):
    monkeypatch.setattr(pipeline, "SAMPLED_JUDGMENTS", 100)
    monkeypatch.setattr(pipeline, "PLAIN_IN_ERRORS", 4)
    for module in (parallel, absorbing):
        monkeypatch.setattr(module, "LARGE_LOG", 0)
        monkeypatch.setattr(module, "THREADS", threads)


def test_threads_change_no_result(log, monkeypatch):
    take_as_large(monkeypatch, threads=1)
    in_turn = ah.audit(replace(log), ["P1", "P2", "P3"]).to_dict()
    pools, pool = [], parallel.ThreadPoolExecutor
    monkeypatch.setattr(parallel, "ThreadPoolExecutor", lambda count: pools.append(count) or pool(count))
    take_as_large(monkeypatch, threads=3)
    assert ah.audit(replace(log), ["P1", "P2", "P3"]).to_dict() == in_turn
    assert pools


def test_single_precision_changes_no_figure_that_is_shown(log, monkeypatch):
    double = ah.find_changes(replace(log)).table()
    take_as_large(monkeypatch, threads=1)
    pd.testing.assert_frame_equal(ah.find_changes(replace(log)).table(), double, rtol=0, atol=1e-3)


def test_a_sample_can_pass_a_check_but_only_the_whole_log_can_fail_one(log, monkeypatch):
    whole = {check.check: check for check in ah.judge(replace(log), "P2").robustness}
    assert not any(name.endswith("(sample)") for name in whole)

    monkeypatch.setattr(pipeline, "SAMPLED_JUDGMENTS", 100)
    sampled, repeated = [], []
    for errors in (4.5, 1.5):  # a sample that is large enough, and one that is not
        monkeypatch.setattr(pipeline, "PLAIN_IN_ERRORS", errors)
        for check in ah.judge(replace(log), "P2").robustness:
            (sampled if check.check.endswith("(sample)") else repeated).append(check)
    assert sampled and all(check.survives for check in sampled)
    assert repeated and all(check == whole[check.check] for check in repeated)


def count_absorbers():
    return sum(type(each) is absorbing.Absorber for each in gc.get_objects())


def test_notebooks_in_turn_keep_no_more_working_arrays_than_a_few_models_need(tmp_path, monkeypatch):
    take_as_large(monkeypatch, threads=2)
    ah.simulate("shift", shift=-25, judgments=1200, raters=10).judgments.to_parquet(tmp_path / "log.parquet")
    gc.collect()
    before = count_absorbers()
    for prediction in ("P1", "P2", "P3"):
        study = ah.open_study(str(tmp_path / "log.parquet"), str(tmp_path / "out"))
        study.save(ah.judge(study.log, prediction))
    assert study.gather().predictions["P2"].robustness
    assert count_absorbers() - before <= 4
