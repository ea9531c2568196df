"""A narrow ResNet with random weights, which stands in for the default backbones."""

import json

import torch
from safetensors.torch import save_file

from oddframe.kinds import DEFAULT_BACKBONES

WIDTHS = (8, 16, 32, 64)


def resnet_weights():
    """In timm's layout, with one block a stage."""
    generator, weights = torch.Generator().manual_seed(0), {}

    def layer(name, norm, out, into, side):
        kernel = torch.randn(out, into, side, side, generator=generator)
        weights[f"{name}.weight"] = kernel * (2 / (into * side**2)) ** 0.5
        for key, middle in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            weights[f"{norm}.{key}"] = middle + 0.1 * torch.randn(out, generator=generator)

    layer("conv1", "bn1", WIDTHS[0], 3, 7)
    for stage, (into, out) in enumerate(zip((WIDTHS[0], *WIDTHS), WIDTHS, strict=False), 1):
        block = f"layer{stage}.0"
        layer(f"{block}.conv1", f"{block}.bn1", out, into, 3)
        layer(f"{block}.conv2", f"{block}.bn2", out, out, 3)
        if into != out:
            layer(f"{block}.downsample.0", f"{block}.downsample.1", out, into, 1)
    return weights


def fill_cache(cache):
    """As if the hub had given the default backbones."""
    for name in DEFAULT_BACKBONES:
        repository = cache / f"models--{name.replace('/', '--')}"
        (folder := repository / "snapshots" / ("0" * 40)).mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps({"architecture": "resnet18"}))
        save_file(resnet_weights(), folder / "model.safetensors")
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(folder.name)
