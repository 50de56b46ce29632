"""What users stored with the second release still opens, and the notebooks that they copied still run."""

import ast
import json
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pyarrow.parquet as pq
import pytest
import requests

import audit_helpers as ah
from audit_helpers.cli import main
from audit_helpers.findings.changes import Changes
from audit_helpers.findings.finding import restore

V2 = Path(__file__).with_name("v2")
SAME = {"rel": 1e-4}  # results.json holds six digits


def stored(name):
    return json.loads((V2 / name).read_text(encoding="utf-8"))


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def run_cells(path, **parameters):
    names = {"display": lambda *_, **__: None}
    for cell in code_cells(path):
        exec(cell.source, names)
        if "parameters" in cell.metadata.get("tags", []):
            names |= parameters


def assert_holds(now, then):
    """Every key that was stored is still given."""
    assert now.keys() >= then.keys()
    for name, value in then.items():
        if isinstance(value, dict) and name != "clearest":
            assert_holds(now[name], value)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(V2, tmp_path / "v2")


def test_the_released_series_runs_over_its_own_earlier_run(copy):
    flags = ["--config", str(copy / "audit.toml"), "--notebooks", str(copy / "notebooks")]
    assert main(["run", str(copy / "log.csv.gz"), *flags, "--out", str(copy / "run")]) == 0
    assert main(["verify", str(copy / "run")]) == 0
    then, now = stored("run/results.json"), json.loads((copy / "run/results.json").read_bytes())
    assert now["schema"] == then["schema"] and now["conclusion"]["found"]
    for name in ("data", "settings", "predictions", "conclusion"):
        assert_holds(now[name], then[name])
    assert {name: now["data"][name] for name in then["data"]} == then["data"]
    assert now["settings"].items() >= then["settings"].items()
    p2, earlier = now["predictions"]["P2"], then["predictions"]["P2"]
    assert p2["verdict"] == earlier["verdict"] and earlier["ci"][0] < p2["estimate"] < earlier["ci"][1]


@pytest.mark.parametrize("path", sorted(V2.glob("notebooks/**/*.ipynb")), ids=lambda path: path.stem)
def test_every_name_that_a_released_notebook_uses_exists(path):
    nodes = ast.walk(ast.parse("\n".join(cell.source for cell in code_cells(path))))
    chains = {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    names = [chain for chain in chains if chain.startswith("ah.") and chain.replace(".", "").isidentifier()]
    assert names
    for name in names:
        eval(name)


def test_a_stored_run_is_as_recorded_but_for_the_files_that_are_not_kept(copy, capsys):
    assert main(["verify", str(copy / "run")]) == 1
    said = capsys.readouterr().out.splitlines()
    absent = [name for name in stored("run/integrity.json")["outputs"] if not (copy / "run" / name).exists()]
    faults = [line.split() for line in said if line.startswith(("Changed", "Missing", "Added"))]
    assert faults == [["Missing", "output", name] for name in absent]


def test_stored_findings_open_whole():
    saved = [stored(f"saved/findings/{name}.json")["finding"] for name in ("P1", "P2")]
    for then in [*saved, *stored("run/results.json")["predictions"].values()]:
        now = ah.Finding.from_dict(then).to_dict()
        assert_holds(now, then)
        assert (now["verdict"], now["summary"]) == (then["verdict"], then["summary"])
        for member, earlier in zip(now["members"], then["members"], strict=True):
            assert [member["estimate"], *member["interval"]] == pytest.approx(
                [earlier["estimate"], *earlier["interval"]], **SAME
            )
    then = stored("saved/findings/changes.json")["changes"]
    assert [member.estimate for member in restore(Changes, then).members] == pytest.approx(
        [member["estimate"] for member in then["members"]], **SAME
    )


def test_a_conclusion_says_that_it_computed_a_released_finding_anew(copy, capsys):
    """This release may read the log differently, so an earlier estimate could be of other data."""
    study = ah.open_study(copy / "log.csv.gz", copy / "saved", copy / "audit.toml")
    assert study.gather().predictions["P2"].verdict == stored("saved/findings/P2.json")["finding"]["verdict"]
    assert "P2 was saved from other data or settings, so it was computed anew" in capsys.readouterr().out
    assert (copy / "saved/findings/P2.json").read_bytes() == (V2 / "saved/findings/P2.json").read_bytes()


def test_the_released_dashboard_draws_a_stored_history_with_the_same_tables(copy, tmp_path):
    run_cells(copy / "notebooks/monitor/monitor.ipynb", history=copy / "monitor", out_dir=tmp_path)
    then, now = stored("monitor/results.json"), json.loads((tmp_path / "results.json").read_bytes())
    assert_holds(now, then)
    assert [now[name] for name in ("schema", "data")] == [then[name] for name in ("schema", "data")]
    for released in (V2 / "monitor/tables").iterdir():
        assert set(pq.read_schema(tmp_path / "tables" / released.name)) >= set(pq.read_schema(released))
    now, then = (pd.read_parquet(folder / "tables/workload.parquet") for folder in (tmp_path, V2 / "monitor"))
    pd.testing.assert_frame_equal(now[then.columns], then)


def test_a_stored_history_knows_its_rows_and_takes_more(copy, capsys, monkeypatch):
    monkeypatch.setattr("audit_helpers.cli.monitor._render", lambda folder, review: folder)
    files = [copy / "monitor" / f"{name}.csv.gz" for name in ("delivered", "undelivered")]
    assert main(["monitor", *map(str, files), "--history", str(copy / "monitor"), "--by", "site"]) == 0
    known, added = (len(pd.read_csv(file)) for file in files)
    counts = f"Added: {added:,} rows\nAlready known: {known:,} rows\nChanged, and kept as they were: 0 rows"
    assert counts in capsys.readouterr().out


def test_a_stored_cache_answers_without_the_endpoint(copy, monkeypatch):
    monkeypatch.setattr(requests.Session, "send", lambda *_, **__: pytest.fail("The endpoint was asked."))
    address = (copy / "probe/endpoint.txt").read_text().strip()
    probe = ah.probe.collect(
        copy / "probe/cache", endpoint=address, endpoint_models="tiny", prompts=copy / "probe/prompts.csv"
    )
    assert probe.replies[["response", "cut_off"]].to_numpy().tolist() == [
        ["Paris.", False],
        ["Ask the bank for a", True],
        ["", False],
    ]
