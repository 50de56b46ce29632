import errno
import json
import os
import shutil

import pandas as pd
import pytest

from audit_helpers import InputError
from audit_helpers.report.publishing import MANIFEST, publish, published_results, recover, staging_folder
from audit_helpers.storage.results import ResultsFolder, check_table_path


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def run_writing(out, files, inputs=()):
    with staging_folder(out) as staging:
        write(staging, files)
        publish(staging, out, inputs)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_stale_tables_go_and_the_users_files_stay(tmp_path):
    run_writing(tmp_path, {"report.html": "1", "tables/old.csv": "1", "tables/audited.csv": "1"})
    write(tmp_path, {"notes.txt": "mine", "tables/mine.csv": "mine"})
    second = {"report.html": "2", "tables/new.csv": "2"}
    run_writing(tmp_path, {**second, "findings/p1.json": "2"}, inputs=[tmp_path / "tables/audited.csv"])
    kept = {"notes.txt": "mine", "tables/mine.csv": "mine", "tables/audited.csv": "1"}
    assert contents(tmp_path) == second | kept


@pytest.mark.parametrize(
    ("name", "is_input"),
    [("results.json", True), ("results.json", False), ("report.html", False), ("tables/a.csv", False)],
)
def test_an_input_or_a_file_of_the_users_is_not_overwritten(tmp_path, name, is_input):
    write(tmp_path, {name: "mine"})
    with pytest.raises(InputError, match="would be overwritten"):
        run_writing(tmp_path, {name: "new", "report.html": "new"}, inputs=[tmp_path / name] * is_input)
    assert contents(tmp_path) == {name: "mine"}


@pytest.mark.parametrize("failing_move", range(7))
@pytest.mark.parametrize(("fault", "seen"), [(PermissionError, InputError), (KeyboardInterrupt,) * 2])
def test_a_fault_at_any_move_leaves_the_earlier_run_whole(tmp_path, monkeypatch, failing_move, fault, seen):
    earlier = {"report.html": "1", "tables/old.csv": "1"}
    run_writing(tmp_path, earlier)
    manifest = (tmp_path / MANIFEST).read_text()
    moves, replace = iter(range(100)), os.replace

    def faulty_replace(source, target):
        if next(moves) == failing_move:
            raise fault
        replace(source, target)

    monkeypatch.setattr(os, "replace", faulty_replace)
    with pytest.raises(seen):
        run_writing(tmp_path, {"report.html": "2", "results.json": "2", "tables/new.csv": "2"})
    assert contents(tmp_path) == earlier
    assert (tmp_path / MANIFEST).read_text() == manifest


def test_a_run_does_not_sweep_away_a_plans_schedule(tmp_path):
    plan = {"report.html": "1", "schedule.csv": "1"}
    run_writing(tmp_path, plan)
    with pytest.raises(InputError, match=r"schedule\.csv"):
        run_writing(tmp_path, {"report.html": "2"})
    assert contents(tmp_path) == plan


def test_files_of_a_log_given_as_a_folder_are_inputs(tmp_path):
    run_writing(tmp_path, {"tables/a.csv": "1"})
    with pytest.raises(InputError, match="is an input"):
        run_writing(tmp_path, {"tables/a.csv": "2"}, inputs=[tmp_path / "tables"])


def test_a_damaged_manifest_deletes_nothing(tmp_path):
    out = tmp_path / "out"
    outside = {"schema": 1, "files": ["../mine.txt", str(tmp_path / "mine.txt")]}
    for manifest in (json.dumps(outside), "{", "[]", '{"schema": 1, "files": [3]}'):
        write(tmp_path, {"mine.txt": "mine", f"out/{MANIFEST}": manifest})
        run_writing(out, {})
        assert contents(tmp_path) == {"mine.txt": "mine"}


def test_results_that_the_run_did_not_write_are_not_taken_for_its_own(tmp_path):
    write(tmp_path, {"results.json": '{"conclusion": {"shift": false}}'})
    run_writing(tmp_path, {"report.html": "1"})
    assert published_results(tmp_path) == {}


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), staging_folder(tmp_path / "new" / "out"):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_a_file_in_place_of_the_folder_is_bad_input(tmp_path):
    write(tmp_path, {"out": "mine"})
    with pytest.raises(InputError, match="Cannot write in"):
        run_writing(tmp_path / "out", {})


def test_a_kill_at_any_move_is_undone_by_the_next_run(tmp_path, monkeypatch):
    out, earlier = tmp_path / "out", {"report.html": "1", "tables/old.csv": "1"}
    run_writing(out, earlier)
    killed, replace = [], os.replace

    def copy_as_a_kill_would_leave_it(source, target):
        killed.append(shutil.copytree(out, tmp_path / f"killed-{len(killed)}"))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_as_a_kill_would_leave_it)
        run_writing(out, {"report.html": "2", "tables/new.csv": "2"})
    assert len(killed) == 6
    for folder in killed:
        recover(folder)
        assert contents(folder) == earlier
        run_writing(folder, {"report.html": "3"})
        assert contents(folder) == {"report.html": "3"}


def test_the_staging_folder_of_a_run_in_progress_is_left_alone(tmp_path):
    with staging_folder(tmp_path) as staging:
        recover(tmp_path)
        assert staging.is_dir()


def test_a_full_disk_is_said_plainly(tmp_path):
    with pytest.raises(InputError, match="Free some space"), staging_folder(tmp_path):
        raise OSError(errno.ENOSPC, "full")


@pytest.mark.parametrize("given", ["logs", "logs/log.csv"])
def test_an_input_is_known_through_a_folder_that_does_not_exist_yet(tmp_path, given):
    write(tmp_path, {"logs/log.csv": "mine"})
    with pytest.raises(InputError, match="is an input"):
        check_table_path(tmp_path / "new/../logs/log.csv", [tmp_path / given])


def test_no_table_outlives_the_log_that_made_it(tmp_path):
    write(tmp_path, {"tables/mine.csv": "mine"})
    first, table = ResultsFolder(tmp_path, "first"), pd.DataFrame({"a": [1]})
    for name, content in (("kept", table), ("emptied", table), ("emptied", None), ("mine", None)):
        first.write_table(name, content)
    first.remove_other_logs_files()
    assert sorted(os.listdir(tmp_path / "tables")) == ["kept.csv", "mine.csv"]
    ResultsFolder(tmp_path, "second").remove_other_logs_files()
    assert contents(tmp_path) == {"tables/mine.csv": "mine"}
