"""Show that a corrected file loads in TRL's RewardTrainer. Needs `pip install trl`, and downloads one tokenizer.

python benchmarks/corrections_trl.py pairs.jsonl    # from rater-audit correct --format trl
"""

import argparse
import tempfile

import trl
from datasets import load_dataset
from transformers import AutoTokenizer, GPT2Config, GPT2ForSequenceClassification


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", help="a .jsonl of prompt, chosen and rejected")
    parser.add_argument("--steps", type=int, default=20)
    args = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    tokenizer.pad_token = tokenizer.eos_token
    tiny = GPT2Config(n_layer=1, n_head=2, n_embd=16, num_labels=1, pad_token_id=tokenizer.pad_token_id)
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
            GPT2ForSequenceClassification(tiny), settings, train_dataset=pairs, processing_class=tokenizer
        )
        result = trainer.train()
        print(
            f"TRL {trl.__version__} loaded {len(trainer.train_dataset):,} of {len(pairs):,} pairs "
            f"and trained for {result.global_step} steps, at a mean loss of {result.training_loss:.3f}."
        )


if __name__ == "__main__":
    main()
