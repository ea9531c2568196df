"""Small models of every family, and images for them."""

import torch

from oddframe_models.families import PRESETS, build

SIZES = {
    "local": PRESETS["local"]["default"].size,
    "glow": {"blocks": 3, "steps": 2, "width": 16},
    "pixelcnn": {"blocks": 1, "filters": 8, "components": 2, "dropout_percent": 10},
}


def fresh_model(family, seed=0):
    torch.manual_seed(seed)
    return build(family, SIZES[family])


def shaken_model(family, seed=0):
    """Layers that start at zero would hide their faults."""
    model = fresh_model(family, seed).eval()
    model.start_from(smooth_images(16))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.01)
    return model


def smooth_images(count, seed=0):
    generator = torch.Generator().manual_seed(seed)
    coarse = torch.rand(count, 3, 4, 4, generator=generator) * 255
    smooth = torch.nn.functional.interpolate(coarse, 32, mode="bilinear")
    return (smooth + 2 * torch.randn(smooth.shape, generator=generator)).clamp(0, 255).to(torch.uint8)


def as_views(images):
    return images.permute(0, 2, 3, 1).contiguous().numpy()
