"""Test data that is kept beside the checkout, not in it."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def shared(name):
    """Skips the test where the data is absent."""
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in ../shared")
    return SHARED / name
