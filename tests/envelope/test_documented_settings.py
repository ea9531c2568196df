import re
import tomllib

import pytest

from oddframe.config.images import ImageSettings
from oddframe.config.settings import validate
from tests.support.data import ROOT


def examples(page):
    blocks = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
    return [validate(tomllib.loads(block), page) for block in blocks]


@pytest.mark.parametrize(("page", "count"), [("images.md", 2), ("messages.md", 3)])
def test_the_examples_load(page, count):
    assert len(examples(page)) == count


def test_the_image_settings_shown_are_the_defaults():
    assert examples("images.md")[-1].images == ImageSettings()
