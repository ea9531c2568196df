import numpy as np
from click.testing import CliRunner

from benchmarks import paper
from tests.support.data import noise_images


def test_pooled_noise_is_flat_in_squares_and_keeps_its_mean():
    noise = noise_images(2)
    pooled = paper.pooled(noise, 8)
    assert np.array_equal(paper.pooled(noise, 1), noise)
    assert (pooled[1, 8:16, 16:24] == noise[1, 8:16, 16:24].mean((0, 1)).round()).all()


def test_one_command_prints_every_experiment(data):
    options = "--train-images 100 --test-images 10 --time-budget 1 --size default --device cpu"
    result = CliRunner().invoke(paper.main, options.split(), catch_exceptions=False)
    for heading in (
        "on CIFAR-10",
        "on FashionMNIST",
        "Noise pooled by",
        "Pearson's r",
        "model size",
        "(0.950)",
    ):
        assert heading in result.stdout
