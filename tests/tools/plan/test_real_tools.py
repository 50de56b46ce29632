"""A plan's files in a real Label Studio and in Argilla's SDK, both on the loopback. `make test-tools` runs these."""

import json
import os
import socket
import subprocess
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest
import requests
from sentinel_worlds import factual_tasks

import audit_helpers as ah

LABEL_STUDIO, ARGILLA_PYTHON = os.environ.get("LABEL_STUDIO"), os.environ.get("ARGILLA_PYTHON")
pytestmark = pytest.mark.skipif(not (LABEL_STUDIO and ARGILLA_PYTHON), reason="run make test-tools")
OFFLINE = {
    **dict.fromkeys(["COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"], "false"),
    **dict.fromkeys(["SENTRY_DSN", "FRONTEND_SENTRY_DSN"], ""),
    **dict.fromkeys(["FEATURE_FLAGS_OFFLINE", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"], "1"),
}
CHATS = Path(__file__).parent / "cases" / "chats-to-schedule.jsonl"


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    made, request = tmp_path_factory.mktemp("plans"), ah.plan.Request
    factual_tasks(60).assign(session="batch 1").to_csv(made / "tasks.csv", index=False)
    ah.simulate("single", raters=10, judgments=1_000).judgments.to_csv(made / "batch.csv", index=False)
    for name, plan in {
        "sentinels": ah.plan.make_plan(request(sentinels="40%"), pairs=made / "tasks.csv"),
        "looks": ah.plan.make_plan(request(shift=20, second_looks=200), made / "batch.csv", effort=0.05),
        "chats": ah.plan.make_plan(request(shift=15, budget=200), pairs=CHATS, effort=0.05),
    }.items():
        ah.plan.write_handouts(plan, made / name)
    return made


@pytest.fixture(scope="module")
def users(tmp_path_factory):
    """Ten accounts on a new server, each signed in."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    data, url = tmp_path_factory.mktemp("label-studio"), f"http://127.0.0.1:{port}"
    command = [LABEL_STUDIO, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    folders = dict.fromkeys(["LABEL_STUDIO_BASE_DATA_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(data))
    with (data / "server.log").open("w") as log:
        server = subprocess.Popen(command, env=os.environ | OFFLINE | folders, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 900
        while not _is_up(port):
            assert server.poll() is None and time.monotonic() < deadline, (data / "server.log").read_text()
            time.sleep(1)
        yield [User(url, number) for number in range(10)]
    finally:
        server.terminate()
        server.wait()


def _is_up(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class User:
    def __init__(self, url, number):
        self.url, self.session = url, requests.Session()
        self.session.trust_env = False
        self.session.get(f"{url}/user/signup/")
        form = {"email": f"rater{number}@example.com", "password": uuid.uuid4().hex, "how_find_us": "Other"}
        form["csrfmiddlewaretoken"] = self.session.cookies["csrftoken"]
        self.session.post(f"{url}/user/signup/", form, allow_redirects=False).raise_for_status()

    def call(self, method, path, **arguments):
        token = {"X-CSRFToken": self.session.cookies["csrftoken"]}
        response = self.session.request(method, f"{self.url}/api/{path}", headers=token, **arguments)
        assert response.ok, response.text
        return response

    def project(self, tasks):
        config = tasks.with_name("config.xml").read_text(encoding="utf-8")
        made = self.call("POST", "projects/", json={"title": tasks.stem, "label_config": config}).json()
        self.call("POST", f"projects/{made['id']}/import", files={tasks.name: tasks.read_bytes()})
        return made

    def answer_next(self, project):
        task = self.call("GET", f"projects/{project['id']}/next/").json()
        ((name, control),) = project["parsed_label_config"].items()
        value = {"choices": [control["labels"][task["id"] % len(control["labels"])]]}
        result = [{"from_name": name, "to_name": control["to_name"][0], "type": "choices", "value": value}]
        self.call("POST", f"tasks/{task['id']}/annotations/", json={"result": result, "lead_time": 0.1})
        return task["data"]

    def export(self, project, kind, path):
        path.write_bytes(
            self.call("GET", f"projects/{project['id']}/export", params={"exportType": kind}).content
        )
        return path


def test_a_shared_queue_is_served_in_order_and_its_sentinels_are_found_in_every_export(plans, users):
    folder = plans / "sentinels"
    project = users[0].project(folder / "label_studio" / "tasks.json")
    served = [users[turn % 5].answer_next(project)["prompt"] for turn in range(100)]
    assert served == pd.read_json(folder / "queue.jsonl", lines=True)["prompt"].tolist()
    for kind in ("JSON", "JSON_MIN", "CSV"):
        log = ah.load(users[0].export(project, kind, plans / kind), config=folder / "audit.toml")
        data = log.describe()
        assert (data["raters"], data["sessions"], data["left_out_of_tests"]) == (5, 5, {"a sentinel": 40})
        assert ah.judge(log, "P2").design == "sentinels"


def test_second_looks_return_as_the_logs_own_raters_and_items(plans, users):
    exports = []
    for user, tasks in zip(users, sorted(plans.glob("looks/label_studio/*.json")), strict=False):
        project = user.project(tasks)
        for _ in json.loads(tasks.read_bytes()):
            user.answer_next(project)
        exports.append(user.export(project, "JSON", plans / tasks.name))
    was = ah.load(plans / "batch.csv").describe()
    now = ah.load([plans / "batch.csv", *exports], config=plans / "looks" / "audit.toml").describe()
    assert (now["judgments"], now["raters"], now["items"]) == (was["judgments"] + 200, 10, was["items"])


def test_chats_are_imported_as_turns(plans, users):
    project = users[0].project(plans / "chats" / "label_studio" / "slot-01.json")
    shown = [users[0].answer_next(project) for _ in range(3)]
    assert [turn["role"] for turn in shown[0]["response_a"]] == ["assistant", "user", "assistant"]
    assert ah.load(users[0].export(project, "JSON", plans / "chats.json")).rater_ids == ("slot-01",)


IN_THE_SDK = """
import json, pathlib, sys
import argilla as rg
client = rg.Argilla(api_url=sys.argv[1], api_key="unused")
for path in map(pathlib.Path, sys.argv[2:]):
    settings = rg.Settings.from_json(path.with_name("settings.json"))
    settings.validate()
    records = [rg.Record.from_dict(record).api_model().model_dump() for record in json.loads(path.read_bytes())]
    kinds = {field.name: list if field.type == "chat" else str for field in settings.fields}
    assert all({name: type(value) for name, value in record["fields"].items()} == kinds for record in records)
    print(len(records), settings.questions[0].labels)
"""


class WhoAmI(BaseHTTPRequestHandler):
    """The SDK builds nothing without a client, which asks its server this once."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        times = dict.fromkeys(["inserted_at", "updated_at"], "2026-01-01T00:00:00")
        self.wfile.write(
            json.dumps({"id": str(uuid.uuid4()), "username": "owner", "role": "owner", **times}).encode()
        )


def test_argillas_sdk_takes_the_settings_and_the_records(plans):
    files = [
        min(set(plans.glob(f"{name}/argilla/*.json")), key=lambda path: path.stem == "settings")
        for name in ("sentinels", "looks", "chats")
    ]
    with HTTPServer(("127.0.0.1", 0), WhoAmI) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [ARGILLA_PYTHON, "-c", IN_THE_SDK, f"http://127.0.0.1:{server.server_port}", *files]
        done = subprocess.run(command, env=os.environ | OFFLINE, capture_output=True, text=True)
        server.shutdown()
    assert done.stdout.splitlines() == [
        f"{len(json.loads(file.read_bytes()))} ['A', 'Tie', 'B']" for file in files
    ], done.stderr
