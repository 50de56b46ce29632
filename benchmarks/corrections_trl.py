"""Show that a corrected file loads in TRL's RewardTrainer. Needs `pip install trl`, and downloads one tokenizer.

python benchmarks/corrections_trl.py pairs.jsonl    # from rater-audit correct --format trl

The model is tiny and random. A file of chats goes through the tokenizer's own chat template.
"""

import argparse
import tempfile

import trl
from datasets import load_dataset
from transformers import AutoTokenizer, LlamaConfig, LlamaForSequenceClassification

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", help="a .jsonl of prompt, chosen and rejected")
    parser.add_argument("--steps", type=int, default=20)
    args = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
    tiny = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_labels=1,
        pad_token_id=tokenizer.pad_token_id,
    )
    with tempfile.TemporaryDirectory() as folder:
        pairs = load_dataset("json", data_files=args.file, split="train", cache_dir=folder)
        settings = trl.RewardConfig(
            folder,
            max_steps=args.steps,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            save_strategy="no",
            report_to="none",
        )
        trainer = trl.RewardTrainer(
            LlamaForSequenceClassification(tiny), settings, train_dataset=pairs, processing_class=tokenizer
        )
        result = trainer.train()
        row = trainer.train_dataset[0]
        chosen = next(row[name] for name in ("chosen_ids", "chosen_input_ids") if name in row)
        print(f"The first chosen text, as the model saw it:\n{tokenizer.decode(chosen)}")
        print(
            f"TRL {trl.__version__} loaded {len(trainer.train_dataset):,} of {len(pairs):,} pairs "
            f"and trained for {result.global_step} steps, at a mean loss of {result.training_loss:.3f}."
        )


if __name__ == "__main__":
    main()
