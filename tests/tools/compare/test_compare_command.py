"""`compare`, with real processes and kernels. All tests of a cluster are here too, so that one is started once."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest

from audit_helpers import InputError, audit, load, simulate
from audit_helpers.cli import main

pytestmark = pytest.mark.usefixtures("in_an_awkward_folder")
SCHEDULER = "RATER_AUDIT_SCHEDULER"
HANG_ONCE = """import os, time
assert "RATER_AUDIT_SCHEDULER" not in os.environ and os.environ["OPENBLAS_NUM_THREADS"] == "1"
if not os.path.exists("pid"):
    open("id", "w").write(str(os.getpid()))
    os.rename("id", "pid")
    time.sleep(600)"""
AUDIT = """import json, pathlib
from audit_helpers import audit, load
_ = pathlib.Path(out_dir, "results.json").write_text(json.dumps(audit(load(log_path)).to_dict()))"""
READ_AND_CONCLUDE = """import json, pathlib
from audit_helpers import open_study
open_study(log_path, out_dir, config)
pathlib.Path(out_dir, "results.json").write_text(json.dumps({"data": {}, "predictions": {}, "conclusion": {}}))"""
# Each "log" here is the results to write, which spares its kernel the libraries.
COPY_OR_DIE = """import os, shutil
if "fatal" in log_path[0]:
    os._exit(1)
_ = shutil.copy(log_path[0], os.path.join(out_dir, "results.json"))"""


@pytest.fixture(scope="module")
def simulated_log():
    return simulate("clean", seed=1, raters=8, judgments=600).judgments


@pytest.fixture(scope="module")
def two_workers():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "env": {SCHEDULER: "for no job to see"},
    }
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **options) as local:
        yield local


@pytest.fixture
def no_index(monkeypatch):
    """The index would take another kernel. In its place, this holds the parameters that it was given."""
    told = {}

    def index(folder, parameters, *_, **__):
        told.update(parameters)
        return {"shift": False, "testable": True}

    monkeypatch.setattr("audit_helpers.cli.compare.report_and_conclude", index)
    return told


def compare(*arguments):
    return main(["compare", *arguments, "--notebooks", "mine", "--out", "out"])


def hanging_kernel(still_running):
    while not Path("mine/pid").exists():
        assert still_running()
        time.sleep(0.05)
    return psutil.Process(int(Path("mine/pid").read_text()))


def has_ended(process):
    psutil.wait_procs([process], timeout=30)
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_bad_datasets_do_not_stop_the_rest(write, write_notebook, simulated_log, verify, capsys):
    write("good.json", json.dumps(audit(load(simulated_log)).to_dict()))
    write("fatal.json", "")
    write("refused.json", "")
    write("refused.toml", "seed = -1")
    write("out/datasets/fatal/results.json", Path("good.json").read_text())
    write("out/datasets/fatal/.rater-audit.json", '{"schema": 1, "files": ["results.json"]}')
    write("out/datasets/annika/.staging-abandoned/new/results.json", "")
    write_notebook("mine/01.ipynb", COPY_OR_DIE)

    assert compare("fatal.json", "good.json", "refused.json", "--jobs", "2") == 3
    assert "refused.toml: The setting seed is -1" in capsys.readouterr().err
    table = pd.read_csv("out/tables/datasets.csv", index_col="dataset")
    assert (table["judgments"]["good"], *table["standing"][["fatal", "refused"]]) == (600, "failed", "failed")
    assert table["summary"]["fatal"].startswith("The kernel died in 01.ipynb, cell 1")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert '<a href="datasets/good/report.html">' in page
    assert "datasets/fatal" not in page
    assert "équipe" not in page
    assert sorted(os.listdir("out/datasets")) == ["fatal", "good"]

    assert verify("out")[0] == 0
    write("out/datasets/good/report.html", "edited")
    assert verify("out")[1][0] == "Changed in datasets/good: output report.html"


@pytest.fixture
def audit_of(run, write_notebook, no_index):
    """Runs `compare` with a notebook that only reads the log. Gives the exit code and what the index is told."""
    write_notebook("mine/01.ipynb", READ_AND_CONCLUDE)
    return lambda *arguments: (compare(*arguments, "--jobs", "1"), no_index)


def test_a_dataset_named_after_a_rater_gets_a_number_and_so_does_one_that_failed(audit_of, write, log_text):
    write("annika.csv", log_text("annika", "boris"))
    code, told = audit_of("annika.csv", "boris.csv")
    assert (code, list(told["failures"]), os.listdir("out/datasets")) == (2, ["dataset-2"], ["dataset-1"])


def test_same_named_datasets_get_folders_of_their_own(audit_of):
    _, told = audit_of("a/log.csv", "b/Log.jsonl.gz", "x/b/log.csv", "week 1.parquet", "dataset-1", "<>.csv")
    assert list(told["failures"]) == ["a-log", "b-Log", "b-log-2", "week-1", "dataset-1-2", "dataset-6"]


@pytest.mark.parametrize(
    ("logs", "said"),
    [(["a", "./a"], "2 times"), (["."], "inside the dataset"), (["out/datasets/a"], "audits go")],
)
def test_datasets_that_would_be_misread_are_refused(logs, said, capsys):
    assert compare(*logs) == 2
    assert said in capsys.readouterr().err


def test_where_a_datasets_own_settings_are_looked_for(audit_of, write, log_text, capsys):
    write("logs/a/log.csv", log_text("ann", "bob"))
    Path("configs").mkdir()
    assert audit_of("logs/a", "--configs", "configs")[0] == 0
    assert "a: done\n" in capsys.readouterr().err
    for config in ("logs/a/audit.toml", "logs/a.toml", "configs/a.toml"):
        write(config, "")
        assert audit_of("logs/a", "--configs", "configs")[0] == 0
        assert f"with the settings in {Path(config).absolute()}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rater,choice\nx,a\ny,annika\n", "refused at row 3: unknown choice."),
        ("annika,1\nannika,2\n", "Its input was refused"),
        (None, "refused: there is no such file."),
    ],
)
def test_a_cause_holds_nothing_from_the_log_or_its_path(audit_of, write, capsys, text, cause):
    if text:
        write("annika.csv", text)
    [shown] = audit_of("annika.csv")[1]["failures"].values()
    assert "annika.csv" in capsys.readouterr().err
    assert cause in shown and "annika" not in shown and "équipe" not in shown


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("on_cluster", [False, True])
def test_stopping_leaves_no_kernel_and_no_files(write_notebook, request, on_cluster):
    write_notebook("mine/01.ipynb", HANG_ONCE)
    command = [sys.executable, "-m", "audit_helpers", "compare", "a.csv", "b.csv", "--jobs", "1"]
    command += ["--scheduler", request.getfixturevalue("two_workers").scheduler_address] if on_cluster else []
    with subprocess.Popen(
        [*command, "--notebooks", "mine", "--out", "out"], stderr=subprocess.PIPE, text=True
    ) as process:
        kernel = hanging_kernel(lambda: process.poll() is None)
        process.send_signal(signal.SIGTERM)
        message = process.communicate(timeout=120)[1]
    assert (process.returncode, message) == (3, "rater-audit: interrupted.\n")
    assert has_ended(kernel)
    deadline = time.monotonic() + 30  # A worker cleans up after the command has gone.
    while Path("out/datasets/a").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not [path for path in Path("out").rglob("*") if path.name != "datasets"]


def test_a_cluster_gives_the_same_results_when_a_worker_is_killed(
    two_workers, write_notebook, simulated_log, no_index
):
    simulated_log.to_parquet("log.parquet")
    write_notebook("mine/01.ipynb", HANG_ONCE, AUDIT)
    with ThreadPoolExecutor(1) as background:
        running = background.submit(compare, "log.parquet", "--scheduler", two_workers.scheduler_address)
        kernel = hanging_kernel(lambda: not running.done())
        worker = next(
            one
            for one in kernel.parents()
            if one.pid in {nanny.pid for nanny in two_workers.workers.values()}
        )
        worker.kill()
        assert running.result() == 0
    assert (
        json.loads(Path("out/datasets/log/results.json").read_text()) == audit(load("log.parquet")).to_dict()
    )
    assert has_ended(kernel)
    assert not list(Path("out").rglob(".staging-*"))


def test_a_cluster_that_cannot_be_used_is_bad_input(two_workers, monkeypatch, capsys):
    def refusal(address):
        assert main(["compare", "a.csv", "--out", "out", "--scheduler", address]) == 2
        assert SCHEDULER not in os.environ
        return capsys.readouterr().err

    monkeypatch.setattr("audit_helpers.parallel.SECONDS_FOR_A_WORKER", 0.2)
    with type(two_workers)(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        assert "has no workers" in refusal(empty.scheduler_address)
    monkeypatch.setattr("audit_helpers.parallel.SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert "No Dask scheduler answers" in refusal(f"tcp://127.0.0.1:{not_listening.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert ".[dask]" in refusal(two_workers.scheduler_address)
    assert not Path("out").exists()


def test_workers_of_another_version_are_refused(two_workers, monkeypatch, capsys):
    monkeypatch.setattr("audit_helpers.parallel._own_version", lambda: "99")
    assert main(["compare", "a.csv", "--out", "out", "--scheduler", two_workers.scheduler_address]) == 2
    assert "Install rater-audit 99" in capsys.readouterr().err


def write_parts(judgments, parts):
    Path("logs").mkdir()
    for number in range(parts):
        judgments.iloc[number::parts].to_csv(f"logs/part {number}.csv", index=False)


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("parts", [1, 4])
def test_loading_on_a_cluster_equals_a_single_process(two_workers, simulated_log, monkeypatch, parts, killed):
    distributed = pytest.importorskip("distributed")

    class DiesAtItsFirstTask(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing" and not mark.exists():
                mark.touch()
                os._exit(1)

    write_parts(simulated_log, parts)
    monkeypatch.setattr("audit_helpers.reading.limits.BATCH_ROWS", 130)
    alone, mark = load("logs"), Path("killed").absolute()
    with distributed.Client(two_workers) as client:
        client.wait_for_workers(2)
        if killed:
            client.register_plugin(DiesAtItsFirstTask(), name="dies")
        before = two_workers.scheduler.n_tasks
        monkeypatch.setenv(SCHEDULER, two_workers.scheduler_address)
        spread = load("logs")
        assert two_workers.scheduler.n_tasks - before >= 2
    assert mark.exists() == killed
    pd.testing.assert_frame_equal(spread.judgments, alone.judgments)
    pd.testing.assert_frame_equal(spread.pairs, alone.pairs)
    assert audit(spread, ["P2"]).to_dict() == audit(alone, ["P2"]).to_dict()


def test_a_bad_row_is_named_as_it_is_without_a_cluster(two_workers, simulated_log, monkeypatch):
    write_parts(
        simulated_log.assign(choice=simulated_log["choice"].mask(simulated_log.index == 41, "left-ish")), 4
    )
    with pytest.raises(InputError) as alone:
        load("logs")
    monkeypatch.setenv(SCHEDULER, two_workers.scheduler_address)
    with pytest.raises(InputError, match=r"part 1\.csv, row 12") as spread:
        load("logs")
    assert str(spread.value) == str(alone.value)
