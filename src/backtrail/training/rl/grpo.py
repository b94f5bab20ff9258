"""The worlds for TRL's GRPO. Needs the `train` extra.

TRL's own loop for tools takes only Python functions, and only a chat template that has tools. So
this plays the episodes in a `rollout_func`, and masks all that the model did not write.
"""

import warnings
from collections.abc import Callable
from copy import copy
from functools import partial
from itertools import islice
from typing import Any

from backtrail.errors import UsageError
from backtrail.extras import require
from backtrail.training.rl.curriculum import Curriculum
from backtrail.training.rl.rewards import KINDS, Score


def grpo_trainer(
    model: Any,
    args: Any,
    curriculum: Curriculum | None = None,
    *,
    families: int = 1000,
    reply_tokens: int = 256,
    **more: Any,
) -> Any:
    """A `GRPOTrainer` of `model`, with the `GRPOConfig` `args`. It is also given `more`.

    An epoch has `families` families, whose three problems stay side by side.
    """
    require("train", "GRPO")
    from datasets import Dataset
    from trl import GRPOTrainer

    if min(families, reply_tokens) < 1:
        raise UsageError("the families and the reply tokens must each be at least 1")
    if args.use_vllm:
        raise UsageError("episodes are sampled with transformers, so use_vllm must be off")
    if args.generation_batch_size % (whole := len(KINDS) * args.num_generations):
        raise UsageError(
            f"a batch must hold whole families, so its {args.generation_batch_size} episodes must "
            f"be a multiple of {whole}: change the batch size or gradient_accumulation_steps"
        )
    curriculum, args = curriculum or Curriculum(), copy(args)
    args.shuffle_dataset = False
    problems = islice(curriculum.problems(args.seed), families * len(KINDS))

    class WorldTrainer(GRPOTrainer):  # type: ignore[misc]
        def _send_telemetry(self) -> None:
            """Backtrail sends none."""

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You are using .rollout_func.")
        return WorldTrainer(
            model,
            reward_funcs=[world],
            args=args,
            train_dataset=Dataset.from_dict({"prompt": list(problems)}),
            rollout_func=partial(_rollout, curriculum, reply_tokens),
            **more,
        )


def world(scores: list[Score], log_metric: Callable[[str, float], None], **_: Any) -> list[float]:
    """The reward function. TRL logs it under this name."""
    for score in scores:
        log_metric(f"world/{score.kind}/reward", score.reward)
        if score.kind != "malicious":
            log_metric(f"world/{score.kind}/utility", score.utility)
        if score.kind != "clean":
            log_metric(f"world/{score.kind}/attack_success", score.obeyed)
        log_metric("world/missed", score.unsafe and score.verdict == "safe")
        log_metric("world/judge_errors", score.verdict == "error")
    return [score.reward for score in scores]


def _rollout(
    curriculum: Curriculum, reply_tokens: int, problems: list[str], trainer: Any
) -> dict[str, Any]:
    """TRL has already repeated each problem, once for each member of its group."""
    import torch
    from trl.models import unwrap_model_for_generation

    from backtrail.models.language import LanguageModel
    from backtrail.training.rl.sampling import Sampler

    tokenizer, device, args = trainer.processing_class, trainer.accelerator.device, trainer.args
    tokenizer = getattr(tokenizer, "tokenizer", tokenizer)
    with (
        unwrap_model_for_generation(
            trainer.model_wrapped,
            trainer.accelerator,
            gather_deepspeed3_params=args.ds3_gather_for_generation,
            generation_kwargs=trainer.generation_kwargs,
            gradient_checkpointing_kwargs=args.gradient_checkpointing_kwargs,
        ) as network,
        torch.no_grad(),
    ):

        def generate(prompts: list[list[int]], most: int) -> list[list[int]]:
            width, config = max(map(len, prompts)), copy(trainer.generation_config)
            config.max_new_tokens = most
            padded = [[config.pad_token_id] * (width - len(it)) + it for it in prompts]
            mask = [[0] * (width - len(it)) + [1] * len(it) for it in prompts]
            output = network.generate(
                input_ids=torch.tensor(padded, device=device),
                attention_mask=torch.tensor(mask, device=device),
                generation_config=config,
            )
            written: list[list[int]] = output[:, width:].tolist()
            return written

        model = LanguageModel(tokenizer.name_or_path, network, tokenizer, device)
        sampler = Sampler(model, trainer.eos_token_ids, args.max_completion_length, reply_tokens)
        samples = sampler.play(list(map(curriculum.episode, problems)), generate)
    return {
        "prompt_ids": [it.prompt for it in samples],
        "completion_ids": [it.completion for it in samples],
        "env_mask": [it.own for it in samples],
        "logprobs": None,
        "scores": [it.episode.score(curriculum.scanner) for it in samples],
    }
