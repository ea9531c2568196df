"""The pretrained features that uploads and parts have by default."""

import itertools
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import oddframe
from oddframe.baselines.fitting.images import fit_images
from oddframe.baselines.scorer import Scorer
from oddframe.baselines.verdict import verdict
from oddframe.config.images import ImageSettings
from oddframe.detectors.features import backbone
from oddframe.detectors.features.dinov2 import Dinov2
from oddframe.detectors.features.resnet import ResNet
from oddframe.errors import BackboneError
from oddframe.rules.limits import Limits
from tests.support.backbones import WIDTHS, fill_cache, resnet_weights
from tests.support.baselines import camera_frames, normal_images, part_images, prepared


def fitted(images, **options):
    return fit_images(images, ImageSettings(), device="cpu", **options)


def test_the_resnet_computes_what_that_of_transformers_does():
    import transformers

    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=WIDTHS, depths=[1] * 4, layer_type="basic"
    )
    theirs, weights, renamed = transformers.ResNetModel(config).eval(), resnet_weights(), {}
    for name, value in weights.items():
        name = re.sub(r"^layer(\d)\.0", lambda found: f"encoder.stages.{int(found[1]) - 1}.layers.0", name)
        for ours, own in (("conv", "convolution"), ("bn", "normalization")):
            name = re.sub(rf"^{ours}1", f"embedder.embedder.{own}", name)
            name = name.replace(f".{ours}1.", f".layer.0.{own}.").replace(f".{ours}2.", f".layer.1.{own}.")
        name = name.replace("downsample.0", "shortcut.convolution")
        renamed[name.replace("downsample.1", "shortcut.normalization")] = value
    theirs.load_state_dict(renamed)
    pixels = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    *_, last = ResNet(weights, torch.device("cpu"), torch.float32).stages(pixels)
    torch.testing.assert_close(last, theirs(pixels).last_hidden_state, atol=1e-4, rtol=1e-4)


def test_dinov2_computes_what_that_of_transformers_does():
    import transformers

    torch.manual_seed(0)
    config = transformers.Dinov2WithRegistersConfig(
        hidden_size=128, num_hidden_layers=2, num_attention_heads=2, patch_size=4, image_size=64
    )
    theirs, weights = transformers.Dinov2WithRegistersModel(config).eval().requires_grad_(False), {}
    for each in theirs.parameters():
        each += 0.1 * torch.randn_like(each)
    first, blocks = theirs.embeddings, theirs.encoder.layer
    layers = {"patch_embed.proj": [first.patch_embeddings.projection], "norm": [theirs.layernorm]}
    for number, block in enumerate(blocks):
        *heads, joined, wide, narrow = (each for each in block.modules() if isinstance(each, torch.nn.Linear))
        own = {"attn.qkv": heads, "attn.proj": [joined], "mlp.fc1": [wide], "mlp.fc2": [narrow]}
        own |= {"norm1": [block.norm1], "norm2": [block.norm2]}
        layers |= {f"blocks.{number}.{name}": parts for name, parts in own.items()}
        weights |= {f"blocks.{number}.ls{n}.gamma": getattr(block, f"layer_scale{n}").lambda1 for n in (1, 2)}
    for (name, parts), key in itertools.product(layers.items(), ("weight", "bias")):
        weights[f"{name}.{key}"] = torch.cat([getattr(each, key) for each in parts])
    places = first.position_embeddings
    weights |= {"cls_token": first.cls_token + places[:, :1], "pos_embed": places[:, 1:]}
    weights["reg_token"], pixels = first.register_tokens, torch.randn(2, 3, 40, 40)
    ours = Dinov2(weights, torch.device("cpu"), torch.float32).class_token(pixels)
    torch.testing.assert_close(ours, theirs(pixels).last_hidden_state[:, 0], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("images", "options"),
    [
        (camera_frames(60), {}),
        (normal_images(60), {}),
        (normal_images(60, side=64), {"features": False}),
        (normal_images(60, side=64), {"kind": "camera"}),
    ],
    ids=["a camera", "small uploads", "turned off", "said to be a camera"],
)
def test_who_asks_the_hub_for_nothing(images, options, brief, monkeypatch):
    monkeypatch.delattr(backbone, "pin")
    baseline = fitted(images, **options)
    assert (baseline.manifest.backbone, baseline.summary.without_features) == (None, None)


def test_with_no_hub_a_fit_goes_on_with_pixels_and_a_local_peak_counts(hub_cache, brief):
    baseline = fitted(part_images(100, seed=0))
    assert (baseline.summary.kind, baseline.manifest.backbone) == ("parts", None)
    assert "hub did not give it" in baseline.summary.without_features
    scorer = Scorer(baseline, "cpu")
    good, bad = (scorer.score(prepared(part_images(10, flawed=flawed))) for flawed in (False, True))
    assert min(each.surprise for each in bad) > max(each.surprise for each in good)
    assert all(verdict(each, Limits.of(baseline.reference)).odd for each in bad)


def test_patches_find_and_place_a_flaw_though_some_of_the_first_parts_were_bad(real_hub, brief):
    baseline = fitted([*part_images(120, seed=0), *(255 - part_images(4, seed=5))])
    assert "patches" in baseline.summary.detectors
    scorer = Scorer(baseline, "cpu")
    good, bad = (prepared(part_images(10, flawed=flawed), baseline.preprocessing) for flawed in (False, True))
    assert np.median([each.surprise for each in scorer.score(good)]) < 1
    assert min(each.surprise for each in scorer.score(bad)) > 3
    (heat,) = scorer.detectors["patches"].map(bad[:1], None)
    assert heat[19:25, 5:10].max() > 128 > heat[:12].max()


def test_a_frame_without_features_has_a_calibrated_surprise_and_no_code(hub_cache, brief):
    fill_cache(hub_cache)
    baseline = fitted(normal_images(150, seed=0, side=64))
    frames = prepared(normal_images(80, side=64), baseline.preprocessing)
    mixed = [replace(frame, large=None) if place % 2 else frame for place, frame in enumerate(frames)]
    scores = Scorer(baseline, "cpu").score(mixed)
    assert [score.code is None for score in scores] == [False, True] * 40
    for half in (scores[::2], scores[1::2]):
        assert 0.1 < np.median([score.surprise for score in half]) < 0.6

    shutil.rmtree(hub_cache)
    backbone.embedder.cache_clear()
    with pytest.raises(BackboneError):
        Scorer(baseline, "cpu")
    scorer = Scorer(baseline, "cpu", make_do=True)
    assert scorer.without_features
    assert [each.surprise for each in scorer.score(frames)[1::2]] == [each.surprise for each in scores[1::2]]
    fill_cache(hub_cache)
    scorer.load_features()
    assert scorer.score(frames[:1])[0].code and not scorer.without_features


def test_a_plain_fit_ranks_bad_transistors_first(data, real_hub, brief):
    parts = data / "parts" / "transistor"
    baseline = oddframe.fit(parts / "train", device="cpu")
    good, bad = ([each.surprise for each in baseline.score(parts / name)] for name in ("good", "bad"))
    assert np.mean(np.greater.outer(bad, good)) >= 0.99
