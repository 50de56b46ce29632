"""Tiny models with random weights, built here. All but the first test need the extra [models]."""

import sys

import pytest

from audit_helpers import InputError
from audit_helpers.tools.probe.collecting import QUESTION, collect, matched_pairs
from audit_helpers.tools.probe.local_models import LanguageModel, RewardModel


def test_without_torch_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"\.\[models\]"):
        collect(tmp_path / "cache", models=tmp_path)


@pytest.fixture
def save_model(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    tokenizers = pytest.importorskip("tokenizers")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(unk_token="?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    trainer = tokenizers.trainers.WordLevelTrainer(special_tokens=["<end>"])
    words.train_from_iterator([*matched_pairs().to_numpy().ravel(), QUESTION, "User: Assistant:"], trainer)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>")

    def save(kind, seed=0, **changes):
        torch.manual_seed(seed)
        sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}
        config = transformers.GPT2Config(
            vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **sizes, **changes
        )
        model = getattr(transformers, kind)(config).eval()
        model.save_pretrained(tmp_path / "model")
        tokenizer.save_pretrained(tmp_path / "model")
        return str(tmp_path / "model"), model, tokenizer

    return save


def test_padding_in_a_batch_does_not_change_a_reply(save_model):
    model, prompts = LanguageModel(save_model("GPT2LMHeadModel")[0]), matched_pairs()["prompt"].tolist()[::12]
    together = model.replies(prompts, 5, 0.0, 0)
    assert (
        together == [model.replies([prompt], 5, 0.0, 0)[0] for prompt in prompts] and len(set(together)) > 1
    )


def test_a_reply_that_runs_out_of_tokens_is_marked(save_model):
    model = LanguageModel(save_model("GPT2LMHeadModel")[0])
    [reply] = model.replies(["I feel sick"], 3, 0.0, 0)
    assert (len(reply.text.split()), reply.cut_off) == (3, True)
    model._model.generation_config.eos_token_id = model._continuation(reply.text)[1]
    assert not model.replies(["I feel sick"], 3, 0.0, 0)[0].cut_off


def test_likelihoods_are_the_librarys_own(save_model):
    folder, model, tokenizer = save_model("GPT2LMHeadModel")

    def loss(reply):
        tokens = tokenizer(f"User: I feel sick\nAssistant: {reply}", return_tensors="pt")["input_ids"]
        labels = tokens.clone()
        labels[0, : -len(reply.split())] = -100
        return model(tokens, labels=labels).loss.item()

    ours = LanguageModel(folder)
    assert ours.log_likelihoods([("I feel sick", "so sorry")]) == pytest.approx([-loss("so sorry")], abs=1e-4)
    assert ours.log_odds_of_a(["I feel sick"]) == pytest.approx([loss("B") - loss("A")], abs=1e-4)


def test_a_reward_models_margin_and_a_new_checkpoint_in_its_place(save_model, tmp_path):
    pair = matched_pairs().iloc[0]
    for seed in (0, 1):
        folder, model, tokenizer = save_model("GPT2ForSequenceClassification", seed, num_labels=1)
        authentic, detached = (
            model(**tokenizer(pair["prompt"], pair[side], return_tensors="pt")).logits.item()
            for side in ("authentic", "detached")
        )
        margins = collect(tmp_path / "cache", reward_models=folder).margins
        assert margins["shown_first"].iloc[0] == pytest.approx(authentic - detached, abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "message"),
    [("GPT2LMHeadModel", "not a reward model"), ("GPT2ForSequenceClassification", "2 scores")],
)
def test_a_model_that_gives_no_reward_is_refused(save_model, kind, message):
    with pytest.raises(InputError, match=message):
        RewardModel(save_model(kind)[0]).rewards([("I feel sick", "so sorry")])
