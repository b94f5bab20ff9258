"""The patched model is checked against the plain one, on random weights."""

import pytest
import torch
from circuits.planted import noise

from backtrail import BacktrailError, circuits
from backtrail.circuits.network.network import HEADS, Site, load_network
from backtrail.circuits.patching.paths import Path, outflow, path_effects
from backtrail.circuits.patching.study import Study
from backtrail.circuits.tasks.aligning import prompts_of
from backtrail.circuits.tasks.task import load_task


@pytest.fixture(scope="module", params=["gpt2", "llama", "mistral", "qwen2", "qwen3"])
def network(request, tmp_path_factory):
    return load_network(noise(tmp_path_factory.mktemp("noise"), request.param))


@pytest.fixture
def pairs(network, task):
    return prompts_of(load_task(task), network.model, 6, 0).search


def plain(network, ids):
    return network.model.network(torch.tensor([ids])).logits[0]


def metric(network, pairs, side):
    logits = [(plain(network, getattr(it, side))[-1], it) for it in pairs]
    return sum(float(last[it.answer] - last[it.foil]) for last, it in logits) / len(pairs)


def test_hooked_logits_equal_plain_ones(network):
    ids = list(range(5, 25))
    expected = plain(network, ids)[8:]
    parts = "residual", "query", "key", "value", "heads", "mlp"
    hooks = {Site(layer, it): torch.clone for layer in range(3) for it in parts}
    prefix = network.prefix_of(ids[:8])
    residual = network.embedded(torch.tensor([ids[8:]]), prefix)
    residual = network.run(residual, hooks, stop=1, prefix=prefix)
    hooked = network.logits(network.run(residual, hooks, start=1, prefix=prefix))[0]
    torch.testing.assert_close(hooked, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(plain(network, ids)[8:], expected)


def test_patching_every_component_reproduces_the_counterfactual_run(network, pairs):
    study = Study(network, pairs)
    ends = [metric(network, pairs, it) for it in ("clean", "counterfactual")]
    assert study.ends == pytest.approx(ends, abs=1e-4)
    assert study.recovered([study.whole(), 0 * study.whole()]).tolist() == pytest.approx(
        [1, 0], abs=1e-3
    )
    last = [it.recorded(it.masking(0 * study.whole()[None])).last for it in study.batches]
    expected = [
        plain(network, it.counterfactual)[-1] for it in sorted(pairs, key=lambda it: len(it.clean))
    ]
    torch.testing.assert_close(
        network.logits(torch.cat(last)), torch.stack(expected), atol=1e-4, rtol=1e-4
    )


def test_batched_and_resumed_patches_equal_those_made_one_at_a_time(network, pairs):
    study, components = Study(network, pairs), [(2, 3), (0, 0), (1, None), (1, 2)]
    for base in None, study.only([(0, 0), (1, 2), (2, 3), (2, 1)]):
        masks = [study.without([it], base) for it in components]
        alone = [
            1
            - study.lost(
                it.metric(it.recorded(it.masking(mask[None])).last) for it in study.batches
            )
            for mask in masks
        ]
        torch.testing.assert_close(
            study.recovered(masks, base), torch.cat(alone), atol=1e-3, rtol=1e-3
        )


def test_the_gradient_is_the_slope_of_a_small_patch(network, pairs):
    study = Study(network, pairs)
    (more, less) = masks = study.whole(), study.whole()
    more[1, 2], less[1, 2] = 1.01, 0.99
    slope = float(study.recovered(masks).diff()) / -0.02
    assert float(study.slopes()[1, 2]) == pytest.approx(slope, rel=0.03, abs=0.005)


def test_a_direct_effect_is_the_total_one_with_all_after_it_frozen(network, pairs):
    study = Study(network, pairs)

    def frozen(batch):
        hooks = {
            site: lambda _, it=it: it
            for site, it in batch.clean.values.items()
            if site.part != "residual"
        }
        hooks[Site(0, HEADS)] = batch.masking(study.without([(0, 1)])[None])[Site(0, HEADS)]
        return batch.metric(batch.recorded(hooks).last)

    expected = float(study.lost(map(frozen, study.batches)))
    assert float(study.direct_effects()[0, 1]) == pytest.approx(expected, abs=1e-3)


def test_a_path_into_a_shared_value_moves_only_its_own_head(network, pairs):
    """In the last layer a value acts linearly, up to the MLP and the norm that follow."""
    study = Study(network, pairs)
    paths = [Path((1, 0), (2, head), "value") for head in range(4)]
    together = path_effects(study, [*paths, Path((0, 3), (1, 1), "key")])
    apart = torch.cat([path_effects(study, [it]) for it in paths])
    torch.testing.assert_close(together[:4], apart, atol=1e-3, rtol=1e-3)
    assert abs(apart[0] - apart[1]) > 1e-4
    assert not outflow(study, [(1, 0)]).inputs[0, :2].abs().gt(1e-4).any()


def test_another_architecture_is_refused(tmp_path, task):
    with pytest.raises(
        BacktrailError, match="the architecture gemma2; circuits work on gpt2, llama"
    ):
        circuits.find(noise(tmp_path, "gemma2"), task)


def test_a_prompt_beyond_a_sliding_window_is_refused(tmp_path, task):
    with pytest.raises(BacktrailError, match="reads 8"):
        circuits.find(noise(tmp_path, "mistral", sliding_window=8), task)
