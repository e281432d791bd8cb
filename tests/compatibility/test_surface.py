import json

import pytest

from tests.compatibility.surface import PINNED, surface


@pytest.mark.parametrize("part", ["names", "models", "settings", "commands", "openapi"])
def test_the_public_surface_is_the_pinned_one(part):
    """What a program may already use must stay. To pin an addition, see surface.py."""
    assert surface()[part] == json.loads(PINNED.read_text())[part]
