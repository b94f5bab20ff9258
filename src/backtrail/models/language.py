"""Loading a Hugging Face language model. Needs the `models` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.utils import logging as hub_logging
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from backtrail.errors import UsageError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True, eq=False)
class LanguageModel:
    name: str
    network: Any
    tokenizer: Any
    device: torch.device

    @property
    def context(self) -> int | None:
        """The most tokens that it can read, if it has a limit."""
        return getattr(self.network.config.get_text_config(), "max_position_embeddings", None)

    @property
    def shape(self) -> tuple[int, int]:
        """Its layers, and the heads in each."""
        config = self.network.config.get_text_config()
        return config.num_hidden_layers, config.num_attention_heads


def load_model(name: str | None = None, device: str | None = None) -> LanguageModel:
    """By its name on the hub, or its folder. Neither pickles nor the model's own code are run."""
    return _load(name or DEFAULT_MODEL, _device_named(device), "causal language model")


def load_classifier(name: str, device: str | None = None) -> LanguageModel:
    return _load(name, _device_named(device), "classifier")


def _device_named(name: str | None) -> torch.device:
    gpus = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    counts = gpus | {"cpu": 1}
    name = name or next(kind for kind, count in counts.items() if count)
    kind, numbered, index = name.partition(":")
    if kind not in counts or (numbered and not index.isdecimal()):
        raise UsageError(f"the device must be cpu, cuda, cuda:N or mps, not {name!r}")
    if int(index or 0) >= counts[kind]:
        raise UsageError(f"PyTorch finds no {name} device on this machine")
    return torch.device(kind, int(index)) if numbered else torch.device(kind)


@lru_cache(maxsize=2)
def _load(name: str, device: torch.device, kind: str) -> LanguageModel:
    loader = AutoModelForSequenceClassification if kind == "classifier" else AutoModelForCausalLM
    place = _place_of(name)
    # Few CPUs have fast arithmetic in 16 bits.
    dtype = torch.float32 if device.type == "cpu" else "auto"
    try:
        with _quiet():
            network, report = loader.from_pretrained(
                place,
                dtype=dtype,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            tokenizer = AutoTokenizer.from_pretrained(place, trust_remote_code=False)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise UsageError(f"cannot load the model {name}: {reason}") from error
    if report["missing_keys"]:
        raise UsageError(f"{name} lacks some weights of a {kind}")
    # Where a folder has no tokenizer, transformers makes an empty one.
    if not tokenizer.is_fast or not tokenizer.encode("a", add_special_tokens=False):
        raise UsageError(f"{name} has no usable tokenizer.json")
    return LanguageModel(name, network.to(device).requires_grad_(False), tokenizer, device)


def _place_of(name: str) -> str:
    """What can only be a path is never sent to the hub."""
    folder = Path(name).expanduser()
    if not (folder.exists() or folder.is_absolute() or name[0] == "." or name.count("/") > 1):
        return name
    if not (folder / "config.json").is_file():
        raise UsageError(f"{name} is not a model's folder: it has no config.json")
    return str(folder)


@contextmanager
def _quiet() -> Iterator[None]:
    """No advice and no progress bars, without changing the settings of whoever calls."""
    levels = {log: log.get_verbosity() for log in (logging, hub_logging)}
    had_bars = logging.is_progress_bar_enabled()
    for log in levels:
        log.set_verbosity(log.ERROR)
    logging.disable_progress_bar()
    try:
        yield
    finally:
        for log, level in levels.items():
            log.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()
