"""Nothing public goes away. Additions pass."""

from tests.compatibility import surface


def test_nothing_that_was_public_is_gone():
    now, pinned = surface.current(), surface.pinned()
    gone = [group for group in pinned if group not in now]
    gone += [f"{group}: {name}" for group in pinned if group in now for name in pinned[group] if name not in now[group]]
    assert pinned
    assert gone == []
