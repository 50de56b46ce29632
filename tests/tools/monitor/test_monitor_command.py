"""`monitor` as a scheduler would run it. The webhook is a server on the loopback interface."""

import itertools
import json
import re
import threading
import unicodedata
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pushing
import pytest

from audit_helpers.cli import main
from audit_helpers.cli import monitor as command

DOCS = Path(__file__).parents[3] / "docs" / "monitor.md"


@pytest.fixture
def webhook(monkeypatch):
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.messages, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}/hook/secret-token"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def pushed_file(weeks, tmp_path):
    log = weeks(2)
    log = pushing.clicking_through(log, log["week"] >= 0, np.random.default_rng(0))
    log["team"] = np.where(log["rater"] < sorted(set(log["rater"]))[6], "<b>north</b>", "=south")
    log.drop(columns="week").to_csv(tmp_path / "pushed.csv", index=False)
    return str(tmp_path / "pushed.csv")


@pytest.fixture
def no_dashboard(monkeypatch):
    monkeypatch.setattr(command, "_render", lambda folder, review: folder)


def test_a_delivery_becomes_a_dashboard_and_documented_tables(pushed_file, history):
    assert main(["monitor", pushed_file, "--history", str(history), "--fail-on", "alert"]) == 1
    out = history / "dashboard"
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "Impossible speeds" in page and "Simulated data" in page and "<b>north" not in page
    assert "What to do next" in page
    assert json.loads((out / "results.json").read_text())["status"]["state"] == "alert"
    documented = dict(re.findall(r"^\| `(\w+)` \| (.*) \|$", DOCS.read_text(encoding="utf-8"), re.MULTILINE))
    assert {path.stem for path in (out / "tables").iterdir()} == documented.keys()
    for name, listed in documented.items():
        columns = re.findall(r"`(\w+)`", listed)
        assert list(pd.read_csv(out / "tables" / f"{name}.csv")) == [*columns, "simulated"]
        assert list(pd.read_parquet(out / "tables" / f"{name}.parquet")) == [*columns, "simulated"]
        assert pd.read_parquet(out / "tables" / f"{name}.parquet").attrs == {"format": 1}
    assert "'=south" in set(pd.read_csv(out / "tables" / "workload.csv")["team"])

    assert main(["monitor", pushed_file, "--history", str(history)]) == 0
    assert (out / "report.html").read_text(encoding="utf-8") == page
    assert main(["verify", str(out)]) == 0


@pytest.mark.usefixtures("no_fits")
def test_the_webhook_hears_of_an_alert_once_and_again_only_if_it_failed(
    pushed_file, history, webhook, no_dashboard, capsys
):
    arguments = ["monitor", pushed_file, "--history", str(history), "--webhook", webhook.url]
    webhook.status = 503
    assert main(arguments) == 3
    printed = capsys.readouterr()
    assert "status 503" in printed.err
    webhook.status = 200
    assert main(arguments) == main(arguments) == 0
    failed, sent = webhook.messages
    assert failed == sent
    assert (sent["schema"], [alert["kind"] for alert in sent["alerts"]]) == (1, ["speed"])
    assert "secret-token" not in printed.out + printed.err
    assert b"secret-token" not in (history / "history.sqlite").read_bytes()


@pytest.fixture
def post(history, webhook, add, weeks, no_fits, no_dashboard, monkeypatch):
    """Has `monitor` post alerts with these messages to a path of the webhook."""
    add(weeks(1).head(100))

    def post_(path, messages):
        alerts = [{"message": message, "simulated": False} for message in messages]
        monkeypatch.setattr("audit_helpers.tools.monitor.webhook.alert_records", lambda *_: alerts)
        url = f"http://127.0.0.1:{webhook.server_port}{path}"
        assert main(["monitor", "--history", str(history), "--webhook", url]) == 0
        return webhook.messages

    return post_


def slack_shows(body):
    return body["text"]


def google_chat_shows(body):
    assert list(body) == ["text"]
    return body["text"]


def discord_shows(body):
    assert len(body["content"]) <= 2000 and body["allowed_mentions"] == {"parse": []}
    return body["content"]


def teams_shows(body):
    [attachment] = body["attachments"]
    assert (body["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    assert attachment["content"]["type"] == "AdaptiveCard"
    return "\n".join(block["text"] for block in attachment["content"]["body"])


@pytest.mark.parametrize(
    ("path", "shows"),
    [
        ("/services/T0/B0/made-up", slack_shows),
        ("/api/webhooks/1/made-up/slack", slack_shows),
        ("/api/webhooks/1/made-up", discord_shows),
        ("/v1/spaces/made-up/messages?key=k&token=t", google_chat_shows),
        ("/workflows/made-up/triggers/manual/paths/invoke?sig=s", teams_shows),
    ],
)
def test_each_chat_service_is_sent_every_alert_in_its_own_format(post, path, shows):
    messages = [f"Alert {number} {'of many words ' * 20}".strip() for number in range(12)]
    assert "\n".join(map(shows, post(path, messages))).splitlines() == messages


@pytest.mark.usefixtures("no_dashboard")
def test_a_shifted_week_and_its_file_are_named_until_it_is_dealt_with(weeks, history, tmp_path, capsys):
    size = {"raters": 24, "judgments": 3_000, "shift": -30}
    shifted, clean = weeks(5, 0, **size), weeks(5, 5, **size)

    def run(*arguments, code=0):
        assert main(["monitor", *arguments, "--history", str(history), "--fail-on", "alert"]) == code
        return capsys.readouterr().out

    files = [str(tmp_path / f"week-{week}.csv") for week in range(5)]
    for week, log in enumerate([shifted, clean, clean, clean, shifted]):
        log[log["week"] == week].drop(columns="week").to_csv(files[week], index=False)
    said = run(*files[:4])
    assert "The week of 2026-03-02 has a shift in the taste for authenticity" in said
    assert "came in week-0.csv." in said and "week-1" not in said and "Nothing needs doing" not in said
    assert "Correct the labels" in said and "--dealt-with 2026-03-02." in said
    run("--dealt-with", "2026-03-09", code=2)
    assert "Nothing needs doing" in run("--dealt-with", "2026-03-02")
    said = run(files[4], code=1)
    assert "The same shift showed in the week of 2026-03-02." in said
    assert "week-4.csv" in said and "week-0.csv" not in said


@pytest.mark.usefixtures("no_dashboard")
def test_a_gate_that_could_test_nothing_does_not_pass(weeks, history, tmp_path):
    weeks(1, raters_per_item=1).drop(columns="week").to_csv(tmp_path / "log.csv", index=False)
    assert main(["monitor", str(tmp_path / "log.csv"), "--history", str(history)]) == 0
    assert main(["monitor", "--history", str(history), "--fail-on", "alert"]) == 4


@pytest.mark.usefixtures("no_fits", "no_dashboard")
def test_the_file_of_one_rater_is_kept_without_its_name(weeks, history, tmp_path):
    for number, (_, own) in enumerate(weeks(1).drop(columns="week").groupby("rater")):
        own.to_csv(tmp_path / f"annika-{number}.csv", index=False)
    assert main(["monitor", *map(str, tmp_path.glob("*.csv")), "--history", str(history)]) == 0
    stored = (history / "history.sqlite").read_bytes()
    assert b"annika" not in stored and b"an unnamed file of delivery 1" in stored


def test_a_name_is_no_markup_in_the_webhooks_text(post):
    name = "[pay](https://x.example) *now* _or_ `else` ~so~ <!channel> @here :tada:\n# www.x.example"
    ours = "Ties rose 4.5 points (95% interval 1.2 to 7.8), by 14:30."
    text = post("/hook", [f"In team {name}. {ours}"])[0]["text"]
    assert not re.search(r"[*_`~<>@#\[\n]|://|:tada|x\.example", text)
    assert unicodedata.normalize("NFKC", text) == f"In team {' '.join(name.split())}. {ours}"
    assert text.endswith(ours)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--history", "s3://bucket/history"], "Give a local folder"),
        (["--webhook", "file:///hook"], "not a usable URL"),
        (["--watch"], "not a local folder"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(pushed_file, history, capsys, flags, message):
    assert main(["monitor", pushed_file, "--history", str(history), *flags]) == 2
    assert message in capsys.readouterr().err
    assert not history.exists()


@pytest.mark.usefixtures("no_fits", "no_dashboard")
def test_a_file_is_added_once_it_has_stopped_growing(history, tmp_path, monkeypatch, capsys):
    inbox, looks = tmp_path / "inbox", itertools.count(1)
    inbox.mkdir()

    def sleep(_):
        look = next(looks)
        if look <= 5:
            (inbox / "log.csv").write_text("rater,choice\n" + "".join(f"r{at},a\n" for at in range(look)))
        elif look == 20:
            (inbox / "next.csv").write_text("rater,choice\nother,b\n")
        elif look == 30:
            raise KeyboardInterrupt

    monkeypatch.setattr(command, "sleep", sleep)
    assert main(["monitor", str(inbox), "--history", str(history), "--watch"]) == 0
    assert re.findall(r"Added: (\d+)", capsys.readouterr().out) == ["5", "1"]


@pytest.mark.usefixtures("no_fits")
def test_watching_skips_a_bad_file_and_stops_at_an_alert(
    pushed_file, history, no_dashboard, monkeypatch, capsys
):
    monkeypatch.setattr(command, "SECONDS_BETWEEN_LOOKS", 0.01)
    inbox = Path(pushed_file).parent / "inbox"
    inbox.mkdir()
    (inbox / "bad.csv").write_text("rater,choice\nr,left-ish\n")
    threading.Timer(0.5, Path(pushed_file).rename, [inbox / "pushed.csv"]).start()
    assert main(["monitor", str(inbox), "--history", str(history), "--watch", "--fail-on", "alert"]) == 1
    assert "bad.csv, row 2" in capsys.readouterr().err
