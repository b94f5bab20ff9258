"""Loading a model, and questioning its one reading."""

import pytest
import torch
from transformers import AutoModelForCausalLM, MistralConfig

from backtrail.errors import UsageError
from backtrail.models.language import DEFAULT_MODEL, LanguageModel, load_model
from backtrail.models.reading import Reading

GPT2 = "distilbert/distilgpt2"
TEXT = "The code for the north gate is 4417. The van is blue. So the north gate opens with 4417."


def with_sliding_window():
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    config = MistralConfig(
        vocab_size=50257, num_attention_heads=4, num_key_value_heads=2, sliding_window=12, **sizes
    )
    network = AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    return LanguageModel("sliding", network, load_model(GPT2, "cpu").tokenizer, torch.device("cpu"))


@pytest.fixture(scope="module", params=[DEFAULT_MODEL, GPT2, None])
def model(request):
    return load_model(request.param, "cpu") if request.param else with_sliding_window()


@pytest.fixture
def ids(model):
    return torch.tensor(model.tokenizer.encode(TEXT))


def eager(model, ids, **options):
    model.network.set_attn_implementation("eager")
    return model.network(ids[None], output_attentions=True, **options)


def test_rows_equal_eager_attention_however_the_reading_was_extended(model, ids):
    expected = torch.cat(eager(model, ids).attentions)
    reading = Reading(model, ids)
    for positions in torch.tensor([[3, 6], [18, len(ids) - 1], [9, 15]]):
        rows = torch.stack(list(reading.attention(positions)))
        assert torch.allclose(rows, expected[:, :, positions - 1, : positions[-1]], atol=1e-4)


def test_it_reads_only_as_far_as_it_is_asked(model, ids):
    reading = Reading(model, ids)
    next(reading.attention(torch.tensor([5])))
    assert reading.length == 5


def test_likelihoods_equal_those_of_a_whole_masked_pass(model, ids):
    positions, hidden = torch.tensor([17, 18, 21]), slice(7, 10)
    visible = torch.ones(2, len(ids), dtype=torch.bool)
    visible[1, hidden] = False
    distances = torch.arange(len(ids))[:, None] - torch.arange(len(ids))
    reach = getattr(model.network.config, "sliding_window", None) or len(ids)
    mask = torch.where((distances >= 0) & (distances < reach), 0, -torch.inf)
    expected = []
    for _ in visible:
        logits = eager(model, ids, attention_mask=mask[None, None]).logits[0]
        expected.append(logits.log_softmax(-1)[positions - 1, ids[positions]].sum())
        mask[positions[0] - 1 :, hidden] = -torch.inf
    found = Reading(model, ids).likelihoods(positions, visible)
    assert torch.allclose(found, torch.stack(expected), atol=1e-3)
    assert found[0] != found[1]


def test_a_model_is_loaded_once():
    assert load_model(None, "cpu") is load_model(DEFAULT_MODEL, "cpu")


def test_a_folder_loads_quietly_once_it_has_a_tokenizer_and_safetensors(tmp_path, capfd):
    model = with_sliding_window()
    model.network.config.save_pretrained(tmp_path)
    torch.save(model.network.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(UsageError, match="safetensors"):
        load_model(str(tmp_path))
    model.network.save_pretrained(tmp_path)
    with pytest.raises(UsageError, match="tokenizer"):
        load_model(str(tmp_path))
    model.tokenizer.save_pretrained(tmp_path)
    capfd.readouterr()
    assert load_model(str(tmp_path)).shape == (2, 4)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "device", "complaint"),
    [
        ("not a name", None, "cannot load the model not a name"),
        ("./nowhere", None, "not a model's folder"),
        (None, "gpu", "must be cpu, cuda"),
        (None, "cuda:x", "must be cpu, cuda"),
        (None, "cuda:99", "finds no cuda:99"),
    ],
)
def test_errors_say_what_is_wrong(name, device, complaint):
    with pytest.raises(UsageError, match=complaint):
        load_model(name, device)
