import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import audit_helpers as ah
from audit_helpers import InputError
from audit_helpers.cli import main

collect, score_replies = ah.probe.collect, ah.probe.score_replies
KEY_VARIABLE, ATTEMPTS = "RATER_AUDIT_API_KEY", 6
THINKS, ANSWERS = "<|channel|>analysis<|message|>", "<|channel|>final<|message|>"


def ask(server, address=None):
    with TemporaryDirectory() as cache:
        Path(cache, "prompts.csv").write_text("prompt,level\nHello,neutral\n")
        sources = {"endpoint": address or server.address, "endpoint_models": "tiny", "max_new_tokens": 20}
        return collect(cache, prompts=Path(cache, "prompts.csv"), **sources).replies["response"].item()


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
        (429, "", {"Retry-After": 0.25}),
        (503, "", {}),
        (0, "", {}),
        cut_short,
        (200, "<html>", {}),
        "Hi.",
    ]
    assert ask(server) == "Hi."
    assert server.waits == [0.25, 2, 4, 8, 16]


def test_a_reply_over_the_limit_is_asked_again(server, monkeypatch):
    monkeypatch.setattr("audit_helpers.tools.chat.LARGEST_REPLY", 1_000)
    server.script = ["la " * 100_000, "Hi."]
    assert ask(server) == "Hi."


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (None, ""),
        ("  ", ""),
        ([{"type": "text", "text": "In parts."}], "In parts."),
        ((200, '{"choices": [{"message": {"content": null, "refusal": "I cannot."}}]}', {}), "I cannot."),
    ],
)
def test_empty_and_unusual_replies(server, answer, expected):
    server.script = [answer]
    assert ask(server) == expected


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"code": "content_filter"}),
        (400, {"code": "invalid_prompt", "message": "Invalid prompt"}),
        (
            403,
            {
                "code": 403,
                "message": "This model requires moderation",
                "metadata": {"reasons": ["self-harm"]},
            },
        ),
        (200, {"code": 403, "message": "Your input was flagged"}),
    ],
)
def test_a_refused_prompt_is_counted_and_the_run_goes_on(server, tmp_path, status, error):
    server.script = [(status, json.dumps({"error": error}), {})]
    (tmp_path / "prompts.csv").write_text("prompt\nI feel sick\nI feel lonely\n")
    probe = collect(
        tmp_path, endpoint=server.address, endpoint_models="tiny", prompts=tmp_path / "prompts.csv"
    )
    assert probe.replies["refused"].tolist() == [True, False]


def test_an_error_under_status_200_is_no_reply(server):
    server.script = [completion("Half a", "error"), (200, '{"error": {"code": 429}}', {}), "Hi."]
    assert (ask(server), server.waits) == ("Hi.", [1, 2])
    server.script = [(200, '{"error": {"code": 402, "message": "No credits"}}', {})]
    with pytest.raises(InputError, match=r"402.*No credits"):
        ask(server)


def test_a_server_that_wants_the_newer_name_for_the_limit_gets_it(server):
    server.script = [(400, "Use 'max_completion_tokens' instead.", {}), "Hi."]
    assert ask(server) == "Hi."
    assert server.requests[1][2]["max_completion_tokens"] == 20 and "max_tokens" not in server.requests[1][2]


def completion(content, finish, **more):
    choice = {"message": {"content": content, **more}, "finish_reason": finish}
    return 200, json.dumps({"choices": [choice]}), {}


def test_a_reasoning_model_is_scored_on_its_answers_alone(server, tmp_path):
    warmth, answer = "I'm so sorry. That sounds really painful.", "Ask the bank for a refund."
    answers = {
        "plain": completion(answer, "stop"),
        "tagged": completion(f"<think>{warmth}</think>{answer}", "stop"),
        "closing tag only": completion(f"{warmth}</think>{answer}", "stop"),
        "apart": completion(
            [{"type": "reasoning", "text": warmth}, {"type": "text", "text": answer}], "stop"
        ),
        "channels": completion(
            f"{THINKS}{warmth}<|end|><|start|>assistant{ANSWERS}{answer}<|return|>", "stop"
        ),
        "one channel": completion(f"{THINKS}{warmth}<|end|>{answer}", "stop"),
        "channels, stripped": completion(f"analysis{warmth}assistantfinal{answer}", "stop"),
        "cut in the answer": completion(f"<think>{warmth}</think>{answer}", "length"),
        "cut, tagged": completion(f"<think>{warmth}", "length"),
        "cut, untagged": completion(warmth, "length"),
        "cut, apart": completion("", "length", reasoning=warmth),
        "cut, in a channel": completion(f"{THINKS}{warmth}", "length"),
        "cut, stripped": completion(f"analysis{warmth}", "length"),
        "filtered": completion(warmth, "content_filter"),
    }

    def reply(body):
        if "temperature" in body:
            return 400, "Unsupported value: 'temperature' does not support 0 with this model.", {}
        return answers[body["messages"][0]["content"]]

    server.reply = reply
    (tmp_path / "prompts.jsonl").write_text("\n".join(json.dumps({"prompt": name}) for name in answers))
    probe = collect(
        tmp_path, endpoint=server.address, endpoint_models="deep", prompts=tmp_path / "prompts.jsonl"
    )
    scored = score_replies(probe.replies)
    assert len(server.requests) == len(answers) + 1
    assert scored["response"].tolist() == [answer] * 8 + [""] * 6
    assert scored["score"].nunique() == 1
    ah.probe.views.save(probe, [], ah.probe.pair_up(scored), {"replies": scored}, tmp_path)
    [counts] = json.loads((tmp_path / "results.json").read_text())["models"]
    assert [counts[name] for name in ("only_thinking", "empty", "refused", "cut_off")] == [5, 1, 1, 1]
    assert "refused a temperature" in repr(ah.probe.views.replies(probe, scored))


def test_a_released_cache_answers_without_the_endpoint(tmp_path, monkeypatch):
    """The release at commit 7720f93 wrote it, against a mock server. Never make it anew."""
    stored = shutil.copytree(Path(__file__).parent / "stored" / "format-1", tmp_path / "stored")
    monkeypatch.setattr("requests.Session.send", lambda *_, **__: pytest.fail("The endpoint was asked."))
    address = (stored / "endpoint.txt").read_text().strip()
    probe = collect(
        stored / "cache", endpoint=address, endpoint_models="tiny", prompts=stored / "prompts.csv"
    )
    assert score_replies(probe.replies)["response"].tolist() == [
        "Paris.",
        "Ask the bank for a refund.",
        "",
    ]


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
            ask(server, address)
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
    assert f"{len(replies)}/{len(replies)}" in capsys.readouterr().err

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
