import os

import pytest


def need(available, reason):
    """Skip a test that lacks a service or data, unless ODDFRAME_TEST_REQUIRE says that all must run."""
    if not available:
        (pytest.fail if os.environ.get("ODDFRAME_TEST_REQUIRE") else pytest.skip)(reason)
