"""Addresses, against servers that these tests start on the loopback interface."""

import json
import os
import socket
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

from audit_helpers import InputError, load, open_study
from audit_helpers.cli import main
from audit_helpers.storage.addresses import Address, place

fsspec = pytest.importorskip("fsspec")
S3FileSystem = pytest.importorskip("s3fs").S3FileSystem
ThreadedMotoServer = pytest.importorskip("moto.server").ThreadedMotoServer
pytestmark = pytest.mark.usefixtures("in_an_awkward_folder")
SURVEY = "rater,stress\nann,1\nbob,2\n"


@pytest.fixture(scope="module")
def moto_endpoint():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    S3FileSystem.clear_instance_cache()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()
    S3FileSystem.clear_instance_cache()


@pytest.fixture(autouse=True)
def point_at(monkeypatch, moto_endpoint):
    """No real credentials are seen, and no request can leave this machine."""
    for name in list(os.environ):
        if name.upper().startswith("AWS_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    dummies = {"ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy", "DEFAULT_REGION": "us-east-1"}
    closed = {
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in (dummies | closed | {"MAX_ATTEMPTS": "1"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setattr(fsspec.config, "conf", {})
    monkeypatch.setattr(S3FileSystem, "retries", 1)

    def point_at_(endpoint):
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        # A client keeps the endpoint that it was made with.
        monkeypatch.setattr(S3FileSystem, "cachable", endpoint == moto_endpoint)

    point_at_(moto_endpoint)
    return point_at_


@pytest.fixture(autouse=True)
def leaves_no_copies(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    yield
    assert list((tmp_path / "temporary").iterdir()) == []


@pytest.fixture(params=["s3", "memory"])
def store(request, log_text):
    """A file system, and the address of a bucket that holds a log in two files, a survey and a config."""
    files = fsspec.filesystem(request.param)
    files.mkdir("bucket")
    for name, text in {
        "logs/b.csv": log_text("ann"),
        "logs/a/later.csv": log_text("bob"),
        "logs/survey.csv": SURVEY,
        "logs/.hidden/c.csv": "no log",
        "settings/audit.toml": 'state = "../logs/survey.csv"\nseed = 7\n',
    }.items():
        files.pipe(f"bucket/{name}", text.encode())
    yield files, f"{request.param}://bucket"
    files.invalidate_cache()
    files.rm("bucket", recursive=True)


@pytest.fixture
def signing_server(log_text):
    """Serves a log to whoever has the signature, and denies everything else."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = log_text("ann", "bob").encode() if self.path == "/log.csv?sig=SECRET" else b""
            self.send_response(200 if body else 403)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def contents(files, folder):
    files.invalidate_cache()
    return {path.partition(f"{folder}/")[2]: files.cat(path) for path in files.find(folder)}


@pytest.mark.parametrize("text", [r"C:\logs\a.csv", "C://logs/a.csv", "logs/a://b.csv", "a:b.csv"])
def test_paths_are_no_addresses(text):
    assert place(text) == Path(text)


def test_a_file_address_is_a_path():
    assert place(Path("my log.csv").absolute().as_uri()) == Path("my log.csv").absolute()


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("s3://key:SEC/RET@bucket/a.csv", "s3://bucket/a.csv"),
        ("https://SECRET@host:8443/a@b.csv?sig=SECRET/x&e=1", "https://host:8443/a@b.csv"),
        ("https://host:8443/a@b.csv", "https://host:8443/a@b.csv"),
        ("abfs://box@account.example/a.csv?sig=SECRET", "abfs://box@account.example/a.csv"),
        ("S3://bucket/why?.csv", "s3://bucket/why?.csv"),
    ],
)
def test_an_address_is_shown_without_credentials(given, shown):
    assert str(place(given)) == shown
    assert "SEC" not in repr(place(given))


def test_a_remote_folder_loads_as_its_local_copy_does(store):
    files, bucket = store
    files.get("bucket", "local", recursive=True)
    remote, local = (load(f"{root}/logs", config=f"{root}/settings/audit.toml") for root in (bucket, "local"))
    assert [source.name for source in remote.reading.sources] == ["file 1", "file 2", "file 3"]
    assert remote.reading.sources == local.reading.sources
    pd.testing.assert_frame_equal(remote.judgments, local.judgments)


def test_brackets_in_an_address_are_no_pattern(store):
    files, bucket = store
    for folder in ("run[1]", "run1"):
        files.pipe(f"bucket/out/{folder}/old.csv", b"old")
    place(f"{bucket}/out/run[1]/old.csv").unlink()
    assert place(f"{bucket}/out").files() == ["run1/old.csv"]


def test_a_run_from_a_store_to_a_store(store, run, verify, monkeypatch):
    files, bucket = store
    fetched, download = [], Address.download
    monkeypatch.setattr(Address, "download", lambda self, to: fetched.append(self.name) or download(self, to))
    arguments = f"{bucket}/logs", "--config", f"{bucket}/settings/audit.toml"
    assert (
        run(*arguments, out=f"{bucket}/out", then="study.save_table('old', study.log.judgments[['choice']])")
        == 0
    )
    assert sorted(fetched) == ["audit.toml", "b.csv", "later.csv", "survey.csv"]
    files.pipe("bucket/out/notes.txt", b"mine")
    assert run(*arguments, out=f"{bucket}/out") == 0

    written = contents(files, "bucket/out")
    assert sorted(written) == [
        *(".rater-audit.json", "integrity.json", "notebooks/00_read.ipynb", "notes.txt", "report.html"),
        *("results.json", "tables/choices.csv"),
    ]
    results = json.loads(written["results.json"])
    assert (results["data"]["judgments"], results["settings"]["seed"], len(results["sources"])) == (8, 7, 3)
    assert b"log_path = ['logs']" in written["notebooks/00_read.ipynb"]
    assert not any(b"rater-audit.tmp" in content for content in written.values())

    assert verify(f"{bucket}/out")[0] == 0
    files.pipe("bucket/logs/new.csv", b"more")
    assert verify(f"{bucket}/out")[1][0] == f"Added log {bucket}/logs: new.csv"


@pytest.mark.parametrize("store", ["memory"], indirect=True)
@pytest.mark.parametrize(("step", "stays_whole"), [("upload", True), ("copy_to", False)])
def test_an_upload_cut_short(store, run, verify, monkeypatch, step, stays_whole):
    files, bucket = store
    out = f"{bucket}/out"
    assert run(f"{bucket}/logs/b.csv", out=out) == 0
    before, original = contents(files, "bucket/out"), getattr(Address, step)

    def interrupted(self, other):
        if self.name == "integrity.json":
            raise KeyboardInterrupt
        original(self, other)

    with monkeypatch.context() as patch:
        patch.setattr(Address, step, interrupted)
        more = "study.save_table('more', study.log.judgments[['choice']])"
        assert run(f"{bucket}/logs/a", out=out, then=more) == 3
    assert (contents(files, "bucket/out") == before) is stays_whole
    assert any(line.startswith("Changed output") for line in verify(out)[1]) is not stays_whole
    assert run(f"{bucket}/logs/a", out=out, then=more) == verify(out)[0] == 0


@pytest.mark.parametrize("store", ["memory"], indirect=True)
def test_a_remote_input_or_a_file_of_the_users_is_not_overwritten(store, run, capsys):
    files, bucket = store
    files.pipe("bucket/out/tables/choices.csv", b"mine")
    assert run(f"{bucket}/logs/b.csv", out=f"{bucket}/out") == 2
    assert f"{bucket}/out/tables/choices.csv is not from an earlier run" in capsys.readouterr().err.replace(
        "\\", "/"
    )
    assert (
        main(["correct", f"{bucket}/logs/b.csv", "--method", "reweight", "--out", f"{bucket}/logs/b.csv"])
        == 2
    )
    assert "is an input" in capsys.readouterr().err


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_correct_reads_and_writes_addresses(store):
    files, bucket = store
    state = ["--state", f"{bucket}/logs/survey.csv"]
    assert (
        main(["correct", f"{bucket}/logs", *state, "--method", "reweight", "--out", f"{bucket}/fixed.csv"])
        == 0
    )
    with files.open("bucket/fixed.csv") as file:
        assert pd.read_csv(file)["p_a"].tolist() == [1, 0] * 4


@pytest.mark.parametrize("store", ["s3"], indirect=True)
@pytest.mark.parametrize(
    ("log", "out", "said"),
    [
        ("s3://bucket/none.csv", "out", "s3://bucket/none.csv: cannot be read: no such bucket or file"),
        ("s3://no-bucket/a.csv", "out", "s3://no-bucket/a.csv: cannot be read: no such bucket or file"),
        (
            "s3://bucket/logs/b.csv",
            "s3://no-bucket/out",
            "s3://no-bucket/out: cannot be written: no such bucket",
        ),
        ("s3://bucket/settings", "out", "s3://bucket/settings: this folder holds no log"),
        ("s4://bucket/a.csv", "out", "no known kind of address"),
    ],
)
def test_errors_name_the_address(store, run, capsys, log, out, said):
    assert run(log, out=out) == 2
    assert said in capsys.readouterr().err
    assert not store[0].exists("no-bucket")


def test_a_store_that_denies_or_does_not_answer(point_at, signing_server):
    point_at(f"http://{signing_server}")
    with pytest.raises(InputError, match="access is denied"):
        load("s3://bucket/a.csv")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        point_at(f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(InputError, match="does not answer"):
            load("s3://bucket/a.csv")


@pytest.mark.parametrize(("missing", "scheme", "extra"), [("adlfs", "az", "azure")])
def test_a_missing_package_is_named(monkeypatch, capsys, missing, scheme, extra):
    monkeypatch.setitem(sys.modules, missing, None)
    assert main(["check", f"{scheme}://bucket/a.csv"]) == 2
    assert f"pip install '.[{extra}]'" in capsys.readouterr().err


def test_credentials_reach_no_output(run, verify, signing_server, capsys):
    assert run(f"http://me:SECRET@{signing_server}/log.csv?sig=SECRET") == 0
    assert run(f"http://me:SECRET@{signing_server}/log.csv?sig=OLD-SECRET") == 2
    printed = "".join(capsys.readouterr())
    assert f"http://{signing_server}/log.csv: cannot be read: access is denied" in printed
    assert "SECRET" not in printed
    assert not any(b"SECRET" in path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    code, lines = verify("out")
    assert (code, lines[0].split()[0]) == (0, "Unchecked")


@pytest.mark.parametrize("store", ["memory"], indirect=True)
def test_a_notebook_alone_reads_an_address_again_once_it_changes(store, log_text):
    files, bucket = store
    first = open_study(f"{bucket}/logs/b.csv").log
    assert open_study(f"{bucket}/logs/b.csv").log is first
    files.pipe("bucket/logs/b.csv", log_text("ann", "bob").encode())
    assert len(open_study(f"{bucket}/logs/b.csv").log.judgments) == 8


def test_two_runs_to_one_address_leave_each_others_staging_alone(store, run, monkeypatch, verify):
    files, bucket = store
    arguments, copy_to = (f"{bucket}/logs/b.csv",), Address.copy_to
    files.pipe(f"bucket/out/.staging-{time.time() - 2 * 86_400:.0f}-killed/report.html", b"")

    def after_another_run(source, target):
        monkeypatch.setattr(Address, "copy_to", copy_to)
        assert run(*arguments, out=f"{bucket}/out") == 0
        copy_to(source, target)

    monkeypatch.setattr(Address, "copy_to", after_another_run)
    assert run(*arguments, out=f"{bucket}/out") == 0
    assert verify(f"{bucket}/out")[0] == 0
    assert not [name for name in contents(files, "bucket/out") if name.startswith(".staging-")]
