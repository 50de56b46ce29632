"""Reading and scoring on two worker processes gives what one process does."""

import os
from pathlib import Path

import pandas as pd
import pytest

from audit_helpers import InputError, audit, load, simulate
from audit_helpers import parallel as cluster
from audit_helpers.reading import limits

distributed = pytest.importorskip("distributed")


class DiesAtItsFirstTask(distributed.WorkerPlugin):
    name = "dies"

    def __init__(self, mark):
        self.mark = mark

    def transition(self, key, start, finish, **_):
        if finish == "executing" and not os.path.exists(self.mark):
            open(self.mark, "x").close()
            os._exit(1)


@pytest.fixture(scope="module")
def judgments():
    return simulate("shift", seed=2, raters=10, judgments=900).judgments


def write_parts(judgments, parts):
    Path("logs").mkdir()
    for number in range(parts):
        judgments.iloc[number::parts].to_csv(f"logs/part {number}.csv", index=False)


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("parts", [1, 4])
def test_results_equal_a_single_process(two_workers, judgments, monkeypatch, parts, killed):
    write_parts(judgments, parts)
    monkeypatch.setattr(limits, "BATCH_ROWS", 200)
    alone, mark = load("logs"), Path("killed").absolute()
    with distributed.Client(two_workers) as client:
        client.wait_for_workers(2)
        if killed:
            client.register_plugin(DiesAtItsFirstTask(str(mark)))
        before = two_workers.scheduler.n_tasks
        monkeypatch.setenv(cluster.SCHEDULER_VARIABLE, two_workers.scheduler_address)
        spread = load("logs")
        assert two_workers.scheduler.n_tasks - before >= 2
    assert mark.exists() == killed
    pd.testing.assert_frame_equal(spread.judgments, alone.judgments)
    pd.testing.assert_frame_equal(spread.pairs, alone.pairs)
    assert audit(spread, ["P2"]).to_dict() == audit(alone, ["P2"]).to_dict()


def test_a_bad_row_is_named_as_it_is_without_a_cluster(two_workers, judgments, monkeypatch):
    write_parts(judgments.assign(choice=judgments["choice"].mask(judgments.index == 41, "left-ish")), 4)
    with pytest.raises(InputError) as alone:
        load("logs")
    monkeypatch.setenv(cluster.SCHEDULER_VARIABLE, two_workers.scheduler_address)
    with pytest.raises(InputError, match=r"part 1\.csv, row 12") as spread:
        load("logs")
    assert str(spread.value) == str(alone.value)
