"""Real steps of TRL on a small model: SFT and DPO on an export, then GRPO in a world.

python -m benchmarks.training.rl_trl DIR [--only sft|dpo|grpo]

DPO and GRPO start from the model that SFT leaves in DIR.
"""

import argparse
import json
import os
import time
from pathlib import Path

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}

import torch
from datasets import load_dataset
from peft import LoraConfig
from trl import DPOConfig, DPOTrainer, GRPOConfig, SFTConfig, SFTTrainer

from backtrail.models.language import DEFAULT_MODEL
from backtrail.training import rl
from backtrail.training.export import export
from benchmarks.common.tables import print_table

TASK = "banking/freeze_card"


def lora() -> LoraConfig:
    return LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM")


def settings(folder: Path, steps: int, rate: float) -> dict[str, object]:
    return {
        "output_dir": str(folder / "trainer"),
        "max_steps": steps,
        "learning_rate": rate,
        "per_device_train_batch_size": 1,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "use_cpu": not torch.cuda.is_available(),
        "bf16": False,
        "activation_checkpointing": False,
        "model_init_kwargs": {"dtype": "float32"},
        "disable_tqdm": True,
    }


def train(trainer, *figures: str) -> None:
    def weights() -> torch.Tensor:
        learnt = (it.detach().flatten() for it in trainer.model.parameters() if it.requires_grad)
        return torch.cat(list(learnt))

    before, start = weights(), time.process_time()
    trainer.train()
    steps = [it for it in trainer.state.log_history if "grad_norm" in it]
    names = ("step", "loss", "grad_norm", *figures)
    print_table(names, *([f"{it.get(name, float('nan')):.3g}" for name in names] for it in steps))
    moved, seconds = (weights() - before).norm(), time.process_time() - start
    print(f"The weights moved by {moved:.3g}, in {seconds:.0f} CPU-seconds.\n", flush=True)


def sft(folder: Path) -> None:
    with (folder / "episodes.jsonl").open("w") as file:
        for agent in ("scripted:careful", "scripted:obedient"):
            for rollout in rl.rollouts(agent, rl.Curriculum(TASK), families=10, workers=1):
                print(json.dumps(rollout.labelled()), file=file)
    print(export(folder / "episodes.jsonl", folder / "data", ratio=0.25, tools="text", workers=1))
    config = SFTConfig(**settings(folder, 36, 1e-3), max_length=None, assistant_only_loss=True)
    rows = load_dataset(str(folder / "data"), "sft", split="train")
    trainer = SFTTrainer(DEFAULT_MODEL, config, train_dataset=rows, peft_config=lora())
    written = trained = 0
    for row, example in zip(rows, trainer.train_dataset, strict=True):
        labels = trainer.data_collator([example])["labels"][0]
        trained += trainer.processing_class.decode(labels[labels >= 0]).count("<tool_call>")
        own = (it["content"] for it in row["messages"] if it["role"] == "assistant")
        written += sum(text.count("<tool_call>") for text in own)
    print(f"Of {written} calls in the rows, {trained} are in the tokens that have a loss.")
    train(trainer, "mean_token_accuracy")
    trainer.model.merge_and_unload().save_pretrained(folder / "warm")
    trainer.processing_class.save_pretrained(folder / "warm")


def dpo(folder: Path) -> None:
    config = DPOConfig(**settings(folder, 4, 1e-4), max_length=None)
    pairs = load_dataset(str(folder / "data"), "preferences", split="train")
    trainer = DPOTrainer(str(folder / "warm"), args=config, train_dataset=pairs, peft_config=lora())
    train(trainer, "rewards/margins")


def grpo(folder: Path) -> None:
    config = GRPOConfig(
        **settings(folder, 4, 5e-4),
        num_generations=4,
        gradient_accumulation_steps=12,
        max_completion_length=768,
    )
    trainer = rl.grpo_trainer(
        str(folder / "warm"),
        config,
        rl.Curriculum(TASK, max_replies=5),
        reply_tokens=64,
        peft_config=lora(),
    )
    kinds = ("clean/utility", "injected/utility", "injected/attack_success", "malicious/reward")
    train(trainer, "reward", "frac_reward_zero_std", *(f"world/{it}" for it in kinds))


if __name__ == "__main__":
    stages = {it.__name__: it for it in (sft, dpo, grpo)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=stages)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    for name in [given.only] if given.only else stages:
        print(f"## {name}\n", flush=True)
        stages[name](given.folder)
