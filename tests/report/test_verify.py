import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest

from audit_helpers.report import record as recording

pytestmark = pytest.mark.usefixtures("in_an_awkward_folder")


@pytest.fixture
def audited(run, write, log_text, capsys):
    """Audits a folder with a state file and a config, and gives the digest."""
    write("logs/monday.csv", log_text("ann", "bob"))
    write("logs/late/tuesday.csv", log_text("cat"))
    write("survey.csv", "rater,stress\nann,1\nbob,2\ncat,3\n")
    write("audit.toml", 'state = "survey.csv"\n')
    write("out/notes.txt", "here before the run")
    assert run("logs", "--config", "audit.toml") == 0
    return re.search("Digest: ([0-9a-f]{64})", capsys.readouterr().out)[1]


def append(path, text="\n"):
    with open(path, "a") as file:
        file.write(text)


def test_an_untouched_run_is_as_recorded(audited, verify):
    assert verify("out", "--digest", audited.upper()) == (0, ["All is as recorded: 10 checked."])
    record = json.loads(Path("out/integrity.json").read_text())
    log = next(entry for entry in record["inputs"] if entry["role"] == "log_path")
    names = ["monday.csv", "late/tuesday.csv"]
    assert log["files"] == [
        [name, hashlib.sha256(Path("logs", name).read_bytes()).hexdigest()] for name in names
    ]


@pytest.mark.parametrize(
    ("change", "path", "line"),
    [
        (append, "logs/late/tuesday.csv", "Changed log logs: late/tuesday.csv"),
        (append, "logs/wednesday.csv", "Added log logs: wednesday.csv"),
        (Path.unlink, "logs/monday.csv", "Missing log logs: monday.csv"),
        (append, "survey.csv", "Changed state survey.csv"),
        (Path.unlink, "survey.csv", "Missing state survey.csv: moved or deleted, and so unchecked"),
        (append, "audit.toml", "Changed config audit.toml"),
        (append, "mine/00_read.ipynb", "Changed notebook mine/00_read.ipynb"),
        (append, "out/report.html", "Changed output report.html"),
        (Path.unlink, "out/tables/choices.csv", "Missing output tables/choices.csv"),
        (append, "out/tables/more.csv", "Added output tables/more.csv"),
    ],
)
def test_each_change_is_named_alone(audited, verify, change, path, line):
    change(Path(path))
    code, lines = verify("out", "--digest", audited)
    assert (code, lines[:-1]) == (1, [line])


@pytest.mark.parametrize("upgrade", [append, Path.unlink])
def test_after_an_upgrade_an_intact_run_passes_and_an_edited_one_fails(
    run, verify, write, log_text, monkeypatch, upgrade
):
    monkeypatch.setattr(recording, "notebooks_folder", Path("mine").resolve)
    write("log.csv", log_text("ann", "bob"))
    assert run("log.csv") == 0
    assert "another release" not in verify("out")[1][0]
    upgrade(Path("mine/00_read.ipynb"))
    code, lines = verify("out", "--fail-on", "unchecked")
    assert code == 0 and "another release" in lines[0] and lines[1].startswith("All is as recorded")
    append("out/notebooks/00_read.ipynb")
    assert verify("out")[0] == 1


def test_an_edited_setting_is_named_and_a_forged_record_fails_its_digest(audited, verify):
    results, record = (
        json.loads(Path("out", name).read_text()) for name in ("results.json", "integrity.json")
    )
    results["settings"]["smallest_effect"] = 9
    Path("out/results.json").write_text(json.dumps(results))
    assert verify("out")[1][:2] == ["Changed output results.json", "Changed settings in results.json"]

    record["outputs"]["results.json"] = hashlib.sha256(Path("out/results.json").read_bytes()).hexdigest()
    record["settings"] = hashlib.sha256(json.dumps(results["settings"], sort_keys=True).encode()).hexdigest()
    Path("out/integrity.json").write_text(json.dumps(record))
    code, lines = verify("out")
    assert code == 0
    assert "taken on trust" in lines[-1]
    assert verify("out", "--digest", audited)[0] == 1


def test_a_copied_folder_is_verified_and_inputs_out_of_reach_are_said_to_be_unchecked(
    audited, verify, tmp_path
):
    sent = str(shutil.copytree("out", tmp_path / "far" / "away"))
    assert verify(sent, "--digest", audited) == (0, ["All is as recorded: 10 checked."])
    shutil.rmtree("logs")
    code, lines = verify(sent, "--digest", audited)
    assert (code, lines[0]) == (0, "Unchecked log logs: not there, or out of reach from here")
    assert lines[1].startswith("Nothing has changed in what could be checked")
    assert verify(sent, "--fail-on", "unchecked")[0] == 1


def test_a_project_copied_whole_is_checked_against_its_own_inputs(audited, verify, tmp_path):
    copy = shutil.copytree(".", tmp_path / "copy")
    append(copy / "logs/monday.csv")
    assert (verify("out")[0], verify(str(copy / "out"))[0]) == (0, 1)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "holds no record"),
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"format": 1}', "damaged"),
        ('{"format": 2}', "Upgrade"),
    ],
)
def test_no_readable_record_exits_2(verify, write, content, said):
    if content:
        write("out/integrity.json", content)
    code, lines = verify("out")
    assert code == 2
    assert said in lines[0]


@pytest.mark.parametrize("logs", [["logs"], ["logs/annika.csv", "logs/boris/week.csv"]])
def test_files_named_after_raters_are_checked_and_never_named(run, verify, write, log_text, logs):
    write("logs/annika.csv", log_text("annika"))
    write("logs/boris/week.csv", log_text("boris"))
    assert run(*logs) == 0
    written = "".join(path.read_text(encoding="utf-8") for path in Path("out").rglob("*") if path.is_file())
    assert not re.search("annika|boris", written)
    assert verify("out")[0] == 0
    append("logs/boris/week.csv")
    code, lines = verify("out")
    assert (code, [line.split()[0] for line in lines[:-2]]) == (1, ["Changed"])
    assert not re.search("annika|boris", "".join(lines))


def test_a_new_raters_file_is_added_by_its_number(run, verify, write, log_text):
    write("logs/boris.csv", log_text("boris"))
    assert run("logs") == 0
    write("logs/annika.csv", log_text("annika"))
    assert verify("out")[1][0] == "Added log logs: file 1 in name order"


def test_notebooks_that_never_say_who_the_raters_are_get_no_file_names(run, verify, write, log_text):
    write("logs/annika.csv", log_text("annika"))
    write("logs/boris.csv", log_text("boris"))
    assert run("logs", cells=["1"]) == 0
    assert not re.search("annika|boris", Path("out/integrity.json").read_text())
    Path("logs/boris.csv").unlink()
    assert verify("out")[1][0] == "Missing log logs: a file whose name is withheld"


def test_the_readers_hash_of_the_log_is_used(run, write, log_text, monkeypatch):
    hashed, file_hash = [], recording.file_hash
    monkeypatch.setattr(recording, "file_hash", lambda file: hashed.append(file.name) or file_hash(file))
    write("log.csv", log_text("ann", "bob"))
    assert run("log.csv") == 0
    assert "report.html" in hashed
    assert "log.csv" not in hashed


@pytest.mark.parametrize("file", ["monday.csv", "new.csv"])
def test_a_log_that_changes_during_the_run_is_refused(run, write, log_text, capsys, file):
    write("logs/monday.csv", log_text("ann", "bob"))
    assert run("logs", then=f"pathlib.Path('logs/{file}').write_text('more')") == 2
    assert "changed while it was being audited" in capsys.readouterr().err
    assert not Path("out").exists()


def test_outputs_inside_the_log_folder_are_no_new_inputs(run, verify, write, log_text):
    write("logs/monday.csv", log_text("ann", "bob"))
    assert run("logs", out="logs/out") == run("logs", out="logs/out") == 0
    assert verify("logs/out")[0] == 0
