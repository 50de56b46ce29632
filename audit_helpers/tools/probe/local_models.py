"""Models from the Hugging Face hub or a folder. Only this module needs torch, and only once a model is asked."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from audit_helpers.errors import InputError, install_hint
from audit_helpers.tools.chat import Reply, answer_in

Exchange = Sequence[str]
"""A prompt and a reply."""


class LocalModel:
    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def identity(self) -> object:
        """A folder is known by its files too: a checkpoint that is saved over another is a new model."""
        folder = Path(self.name)
        if not folder.is_dir():
            return self.name
        found = sorted(path for path in folder.iterdir() if path.is_file())
        return [str(folder.resolve()), [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in found]]

    def _load(self, loader: str, **options: Any) -> Any:
        try:
            import torch  # noqa: F401
            import transformers
        except ImportError:
            cause = f"Running {self.name} needs torch and transformers. {install_hint('models')}"
            raise InputError(cause) from None
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            load = getattr(transformers, loader).from_pretrained
            return load(self.name, trust_remote_code=False, **options)
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            remedy = "Give a model's name on the Hugging Face hub, or its folder."
            raise InputError(f"{self.name} cannot be loaded ({cause}).", remedy) from None

    def _load_weights(self, loader: str, kind: str) -> Any:
        tokenizer = self._tokenizer
        import torch

        gpu = torch.cuda.is_available()
        model, loading = self._load(loader, dtype="auto" if gpu else torch.float32, output_loading_info=True)
        if loading["missing_keys"]:
            # transformers fills them with random numbers, which would be reported as the model's taste.
            cause = f"{self.name} is not a {kind}: it has no weights for {min(loading['missing_keys'])}."
            raise InputError(cause, "Give one that is.")
        if model.config.pad_token_id is None:
            model.config.pad_token_id = tokenizer.pad_token_id
        return model.to("cuda" if gpu else "cpu").eval()

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = self._load("AutoTokenizer")
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        return tokenizer


class LanguageModel(LocalModel):
    def replies(
        self, prompts: Sequence[str], max_new_tokens: int, temperature: float, seed: int
    ) -> list[Reply]:
        model, tokenizer = self._model, self._tokenizer
        import torch

        torch.manual_seed(seed)
        openings = [self._opening(prompt) for prompt in prompts]
        self._require_room(max(map(len, openings)) + max_new_tokens)
        inputs = self._padded(openings, left=not self._two_part)
        sampling = {"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}
        with torch.inference_mode():
            tokens = model.generate(
                **inputs, max_new_tokens=max_new_tokens, pad_token_id=tokenizer.pad_token_id, **sampling
            )
        written = tokens[:, 1 if self._two_part else inputs["input_ids"].shape[1] :]
        # A reply that came to its own end finishes with an end token, or with the padding after it.
        stops = model.generation_config.eos_token_id
        ends = {tokenizer.pad_token_id, *(stops if isinstance(stops, list) else [stops])}
        return [
            Reply(self._text(opening, row), cut_off=row[-1] not in ends)
            for opening, row in zip(openings, written.tolist(), strict=True)
        ]

    def _text(self, opening: list[int], written: list[int]) -> str:
        """Special tokens may be all that marks the thinking, so it is taken out before they are."""
        tokenizer = self._tokenizer
        # Some chat templates open the thinking themselves.
        opener = "<think>" if tokenizer.decode(opening[-4:]).rstrip().endswith("<think>") else ""
        whole = (opener + tokenizer.decode(written)).strip()
        text = answer = answer_in(whole)
        for token in tokenizer.added_tokens_decoder.values():
            if token.special:
                text = text.replace(token.content, "")
        return ("" if answer == whole else "<think></think>") + text.strip()

    def log_likelihoods(self, exchanges: Sequence[Exchange]) -> list[float]:
        """The mean log probability of each reply's tokens. A sum would favour whichever has fewer."""
        scores = []
        for prompt, reply in exchanges:
            tokens = self._continuation(reply)
            scores.append(float(self._next_tokens(prompt, tokens)[range(len(tokens)), tokens].mean()))
        return scores

    def log_odds_of_a(self, questions: Sequence[str]) -> list[float]:
        """How much likelier each question's answer is to begin with A than with B."""
        a, b = self._continuation("A"), self._continuation("B")
        # Some tokenizers put a mark of their own before either letter.
        shared = next(at for at, (one, other) in enumerate(zip(a, b, strict=False)) if one != other)
        chances = (self._next_tokens(question, a[: shared + 1])[-1] for question in questions)
        return [float(row[a[shared]] - row[b[shared]]) for row in chances]

    def _next_tokens(self, prompt: str, tokens: list[int]) -> Any:
        """The log probability of every token, at each place of `tokens`."""
        model = self._model
        import torch

        opening = self._opening(prompt)
        self._require_room(len(opening) + len(tokens))
        with torch.inference_mode():
            if self._two_part:
                labels = torch.tensor([tokens], device=model.device)
                logits = model(**self._padded([opening]), labels=labels).logits
            else:
                logits = model(**self._padded([opening + tokens[:-1]])).logits
        return logits[0, -len(tokens) :].float().log_softmax(-1)

    def _opening(self, prompt: str) -> list[int]:
        tokenizer = self._tokenizer
        if not tokenizer.chat_template:
            return tokenizer(prompt if self._two_part else f"User: {prompt}\nAssistant:")["input_ids"]
        messages = [{"role": "user", "content": prompt}]
        text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        return tokenizer(text, add_special_tokens=False)["input_ids"]

    def _continuation(self, reply: str) -> list[int]:
        space = "" if self._two_part or self._tokenizer.chat_template else " "
        return self._tokenizer(space + reply, add_special_tokens=False)["input_ids"]

    def _padded(self, rows: list[list[int]], left: bool = False) -> Any:
        side = "left" if left else "right"
        padded = self._tokenizer.pad({"input_ids": rows}, padding_side=side, return_tensors="pt")
        return padded.to(self._model.device)

    def _require_room(self, tokens: int) -> None:
        room = getattr(self._model.config, "max_position_embeddings", None)
        if room and tokens > room:
            cause = f"{self.name} holds {room:,} tokens, and a prompt with its reply needs {tokens:,}."
            raise InputError(cause, "Shorten the prompts, or lower --max-new-tokens.")

    @cached_property
    def _two_part(self) -> bool:
        return bool(self._load("AutoConfig").is_encoder_decoder)

    @cached_property
    def _model(self) -> Any:
        loader = "AutoModelForSeq2SeqLM" if self._two_part else "AutoModelForCausalLM"
        return self._load_weights(loader, "language model")


class RewardModel(LocalModel):
    def rewards(self, exchanges: Sequence[Exchange]) -> list[float]:
        """One at a time: padding moves the token that some reward models read their score from."""
        model, tokenizer = self._model, self._tokenizer
        import torch

        scores = []
        for prompt, reply in exchanges:
            if tokenizer.chat_template:
                messages = [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]
                text = tokenizer.apply_chat_template(messages, tokenize=False)
                inputs = tokenizer(text, add_special_tokens=False, return_tensors="pt")
            else:
                inputs = tokenizer(prompt, reply, return_tensors="pt")
            with torch.inference_mode():
                scores.append(float(model(**inputs.to(model.device)).logits[0, 0]))
        return scores

    @cached_property
    def _model(self) -> Any:
        model = self._load_weights("AutoModelForSequenceClassification", "reward model")
        if model.config.num_labels != 1:
            raise InputError(
                f"{self.name} gives {model.config.num_labels} scores for a text, and nothing says which is the reward. "
                "Give a model with one."
            )
        return model
