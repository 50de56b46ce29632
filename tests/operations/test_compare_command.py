"""`compare`, with real processes and kernels, here and on a cluster of two workers on the loopback interface."""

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
from audit_helpers import parallel as cluster
from audit_helpers.cli import main
from audit_helpers.storage.log_folders import MANIFEST, write_manifest
from audit_helpers.tools.compare.running import audit_all, audit_dataset, plan_jobs

HANG_ONCE = """import os, time
assert "RATER_AUDIT_SCHEDULER" not in os.environ and os.environ["OPENBLAS_NUM_THREADS"] == "1"
if not os.path.exists("pid"):
    open("id", "w").write(str(os.getpid()))
    os.rename("id", "pid")
    time.sleep(600)"""
AUDIT = """import json, pathlib
from audit_helpers import audit, load
_ = pathlib.Path(out_dir, "results.json").write_text(json.dumps(audit(load(log_path)).to_dict()))"""
# Each "log" here is the results to write, which spares its kernel the libraries.
COPY_OR_DIE = """import os, shutil
if "fatal" in log_path[0]:
    os._exit(1)
_ = shutil.copy(log_path[0], os.path.join(out_dir, "results.json"))"""


@pytest.fixture(scope="module")
def simulated_log():
    return simulate("clean", seed=1, raters=8, judgments=600).judgments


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
    write_manifest(Path("out/datasets/fatal", MANIFEST), ["results.json"])
    write("out/datasets/annika/.staging-abandoned/new/results.json", "")
    write_notebook("mine/01.ipynb", COPY_OR_DIE)

    logs = ["fatal.json", "good.json", "refused.json"]
    assert main(["compare", *logs, "--notebooks", "mine", "--out", "out", "--jobs", "2"]) == 3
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


def test_a_dataset_named_after_a_rater_gets_a_number(run, write, write_notebook, log_text):
    write("annika.csv", log_text("annika", "boris"))
    opening = "from audit_helpers import open_study\nstudy = open_study(log_path, out_dir)"
    write_notebook("mine/01.ipynb", opening, "study.publish(study.gather())")
    out = Path("out").absolute()
    outcome = audit_dataset(plan_jobs([Path("annika.csv")], out, {}, None, Path("mine"))[0])
    assert (outcome.name, outcome.message, os.listdir("out/datasets")) == ("dataset-1", "", ["dataset-1"])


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
    two_workers, write_notebook, simulated_log, monkeypatch
):
    simulated_log.to_parquet("log.parquet")
    write_notebook("mine/01.ipynb", HANG_ONCE, AUDIT)
    monkeypatch.setenv(cluster.SCHEDULER_VARIABLE, two_workers.scheduler_address)
    out = Path("out").absolute()
    jobs = plan_jobs([Path("log.parquet")], out, {}, None, Path("mine"))
    with ThreadPoolExecutor(1) as background:
        running = background.submit(audit_all, jobs, None)
        kernel = hanging_kernel(lambda: not running.done())
        worker = next(
            one
            for one in kernel.parents()
            if one.pid in {nanny.pid for nanny in two_workers.workers.values()}
        )
        worker.kill()
        assert running.result()[0].message == ""
    monkeypatch.delenv(cluster.SCHEDULER_VARIABLE)
    assert (
        json.loads(Path("out/datasets/log/results.json").read_text()) == audit(load("log.parquet")).to_dict()
    )
    assert has_ended(kernel)
    assert not list(out.rglob(".staging-*"))


def test_a_cluster_that_cannot_be_used_is_bad_input(two_workers, monkeypatch, capsys):
    def refusal(address):
        assert main(["compare", "a.csv", "--out", "out", "--scheduler", address]) == 2
        assert cluster.SCHEDULER_VARIABLE not in os.environ
        return capsys.readouterr().err

    monkeypatch.setattr(cluster, "SECONDS_FOR_A_WORKER", 0.2)
    with type(two_workers)(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        assert "has no workers" in refusal(empty.scheduler_address)
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert "No Dask scheduler answers" in refusal(f"tcp://127.0.0.1:{not_listening.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert ".[dask]" in refusal(two_workers.scheduler_address)
    assert not Path("out").exists()


def test_workers_of_another_version_are_refused(two_workers, monkeypatch):
    monkeypatch.setenv(cluster.SCHEDULER_VARIABLE, two_workers.scheduler_address)
    monkeypatch.setattr(cluster, "_own_version", lambda: "99")
    with pytest.raises(InputError, match="Install rater-audit 99"), cluster.connect():
        pass
