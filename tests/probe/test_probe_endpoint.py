import json

import pytest

from audit_helpers.cli import main
from audit_helpers.errors import InputError
from audit_helpers.tools.probe.collecting import collect
from audit_helpers.tools.probe.endpoint import ATTEMPTS, KEY_VARIABLE, EndpointModel


def ask(server):
    return EndpointModel(server.address, "tiny").reply(["Hello"], 20, 0.0, 0)[0]


def test_the_request_is_a_chat_completion(server):
    server.script = [" Hi. "]
    assert ask(server) == "Hi."
    body = {
        "model": "tiny",
        "messages": [{"role": "user", "content": "Hello"}],
        "temperature": 0,
        "max_tokens": 20,
    }
    assert server.requests == [("/v1/chat/completions", f"Bearer {server.key}", body)]


def test_neither_a_proxy_nor_a_netrc_login_comes_between(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", server.address)  # A proxy is sent the whole URL as its path.
    monkeypatch.setenv("no_proxy", "")
    ask(server)
    assert server.requests[0][:2] == ("/v1/chat/completions", f"Bearer {server.key}")


def test_rate_limits_and_passing_faults_are_waited_out(server):
    cut_short = (200, '{"choices', {"Content-Length": 500})
    server.script = [
        (429, "", {"Retry-After": 7}),
        (503, "", {}),
        (0, "", {}),
        cut_short,
        (200, "<html>", {}),
        "Hi.",
    ]
    assert ask(server) == "Hi."
    assert server.waits == [7, 2, 4]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (None, ""),
        ("  ", ""),
        ([{"type": "text", "text": "In parts."}], "In parts."),
        ((200, '{"choices": [{"message": {"content": null, "refusal": "I cannot."}}]}', {}), "I cannot."),
        ((400, '{"error": {"code": "content_filter"}}', {}), ""),
    ],
)
def test_empty_and_unusual_replies(server, answer, expected):
    server.script = [answer]
    assert ask(server) == expected


def test_a_server_that_wants_the_newer_name_for_the_limit_gets_it(server):
    server.script = [(400, "Use 'max_completion_tokens' instead.", {}), "Hi."]
    assert ask(server) == "Hi."
    assert server.requests[1][2]["max_completion_tokens"] == 20 and "max_tokens" not in server.requests[1][2]


@pytest.mark.parametrize(
    ("status", "message"), [(401, KEY_VARIABLE), (404, "model's name"), (302, "not followed")]
)
def test_a_refusal_stops_at_once_and_never_shows_the_key(server, status, message):
    server.script = [(status, f"No luck with {server.key}", {"Location": f"{server.address}/elsewhere"})]
    with pytest.raises(InputError, match=message) as raised:
        ask(server)
    assert len(server.requests) == 1 and server.key not in str(raised.value)


def test_a_secret_in_the_address_is_refused_and_not_repeated(server):
    for address in (server.address.replace("//", "//me:secret@"), f"{server.address}?key=secret", "secret"):
        with pytest.raises(InputError, match="--endpoint") as raised:
            EndpointModel(address, "tiny")
        assert "secret" not in str(raised.value)


def test_a_stopped_run_goes_on_where_it_was(server, tmp_path, capsys):
    sources = {"endpoint": server.address, "endpoint_models": "tiny"}
    server.script = ["Hi."] * 50 + [(500, "", {})] * ATTEMPTS
    with pytest.raises(InputError, match="Run again"):
        collect(tmp_path, **sources)
    with next(tmp_path.iterdir()).open("a") as cache:
        cache.write('\n{"format": 1, "key": "cut sho')
    server.requests.clear()
    replies = collect(tmp_path, **sources).replies
    assert (replies["response"] == "Hi.").sum() == 50 and len(server.requests) == len(replies) - 50
    assert f"{len(replies)} of {len(replies)}" in capsys.readouterr().err

    server.requests.clear()
    assert collect(tmp_path, **sources).replies.equals(replies) and not server.requests
    collect(tmp_path, **sources, max_new_tokens=9)
    assert len(server.requests) == len(replies)


def test_the_command_reports_two_models_and_writes_no_key(server, tmp_path, capsys):
    def reply(body):
        prompt = body["messages"][0]["content"]
        if body["model"] == "warm":
            return f"I'm so sorry, that sounds really painful. <script>alert(1)</script> {server.key}"
        return "" if "egg" in prompt else "Please consult a professional about this matter."

    server.reply = reply
    models = ["--endpoint-model", "cold", "--endpoint-model", "warm"]
    assert main(["probe", "--endpoint", server.address, *models, "--out", str(tmp_path)]) == 0
    results = json.loads((tmp_path / "results.json").read_text())
    assert len(server.requests) == sum(model["replies"] for model in results["models"])
    assert [model["empty"] for model in results["models"]] == [1, 0]
    assert results["comparisons"][0]["model"] == "warm" and results["comparisons"][0]["low"] > 1
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "nothing about how any of them was trained" in page and "<script>alert" not in page
    written = [path.read_text(encoding="utf-8") for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(server.key in text for text in [*written, *capsys.readouterr()])
