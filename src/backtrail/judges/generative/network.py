"""A decoder with a guard's LoRA, and the tokens that it reads. Needs the `train` extra."""

import re
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import torch
from peft import LoraConfig, inject_adapter_in_model
from transformers.pytorch_utils import Conv1D

from backtrail.errors import ModelError, UsageError
from backtrail.judges.generative.prompts import TersePrompts, conversation
from backtrail.judges.generative.stored import LEAST_WINDOW, VERSION, Shape, Stored
from backtrail.models.adapting import trainable
from backtrail.models.language import LanguageModel, load_model
from backtrail.models.prompting import Prompter

VERDICTS = ("safe", "unsafe")
REPLY_TOKENS = 256
WINDOW = 2048

_CHARACTERS_A_TOKEN = 5  # Generous: a part that proves too long is cut again.
_LEAST_ROOM = 400  # Characters.
_LAYER = re.compile(r"\.(\d+)\.")
_PLAIN_TEMPLATE = "{{ bos_token or '' }}{% for it in messages %}{{ it.content }}\n\n{% endfor %}"


def shape_for(name: str | None, window: int | None = None, layers: int | None = None) -> Shape:
    model = load_model(name)
    depth, room = model.shape[0], model.context and model.context - REPLY_TOKENS
    if window is not None and window < LEAST_WINDOW:
        raise UsageError(f"the window must be at least {LEAST_WINDOW} tokens")
    if room is not None and (window or LEAST_WINDOW) > room:
        raise UsageError(f"beside its reply, {model.name} has room for {max(room, 0):,} tokens")
    if layers is not None and not 0 < layers <= depth:
        raise UsageError(f"{model.name} has {depth} layers, so {layers} cannot be adapted")
    folder = Path(model.name).expanduser()
    place = str(folder.resolve()) if folder.is_dir() else model.name
    return Shape(VERSION, place, window or min(WINDOW, room or WINDOW), layers or (depth + 1) // 2)


class Network:
    """With a new LoRA, which changes nothing yet. The model's own weights are shared."""

    def __init__(self, shape: Shape, seed: int = 0) -> None:
        plain = load_model(shape.model)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.shape, self.model = shape, _adapted(plain, shape)
        self.weights = trainable(self.model.network)
        self.verdicts = [self.tokens(word)[0] for word in VERDICTS]
        """The token that each begins with."""
        if len(set(self.verdicts)) < len(VERDICTS):
            raise UsageError(f"{shape.model} begins `safe` and `unsafe` with the same token")
        self._prompter = Prompter(self.model)

    def tokens(self, text: str) -> list[int]:
        ids: list[int] = self.model.tokenizer.encode(
            text, add_special_tokens=False, split_special_tokens=True
        )
        return ids

    def parts(self, prompts: TersePrompts) -> dict[str, list[int]]:
        """Prompts that fit the window, with their tokens. Together they hold all of the run."""
        window = self.shape.window
        room = window * _CHARACTERS_A_TOKEN
        while True:
            parts = {it: self._prompter.ids(conversation(it), ()) for it in prompts.parts(room)}
            if (longest := max(map(len, parts.values()))) <= window:
                return parts
            if room == _LEAST_ROOM:
                raise ModelError(f"the run is too dense to read {window:,} tokens at a time")
            room = max(int(room * min(window / longest, 0.9)), _LEAST_ROOM)

    def stored(self) -> Stored:
        return Stored(self.shape, {name: it.numpy(force=True) for name, it in self.weights.items()})


def load_network(stored: Stored) -> Network:
    network = Network(stored.shape)
    wanted = {name: tuple(weight.shape) for name, weight in network.weights.items()}
    if wanted != {name: tensor.shape for name, tensor in stored.tensors.items()}:
        misfit = f"{stored.WEIGHTS} does not fit {stored.DESCRIPTION}"
        raise UsageError(f"{misfit} and {stored.shape.model}")
    for name, weight in network.weights.items():
        weight.data.copy_(torch.tensor(stored.tensors[name]))
    return network


def _adapted(model: LanguageModel, shape: Shape) -> LanguageModel:
    network = deepcopy(model.network, {id(it): it for it in model.network.parameters()})
    targets = {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, torch.nn.Linear | Conv1D)
        and (number := _LAYER.search(name))
        and int(number[1]) >= model.shape[0] - shape.layers
    }
    if not targets:
        raise UsageError(f"cannot tell which layers of {model.name} could take a LoRA")
    config = LoraConfig(
        r=shape.rank,
        lora_alpha=shape.alpha,
        target_modules=list(targets),
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in targets.values()),
    )
    inject_adapter_in_model(config, network)
    for weight in trainable(network).values():  # Small updates are lost in 16 bits.
        weight.data = weight.data.float()
    tokenizer = deepcopy(model.tokenizer)
    tokenizer.chat_template = tokenizer.chat_template or _PLAIN_TEMPLATE
    return replace(model, network=network.eval(), tokenizer=tokenizer)
