"""Every random choice has a seed of its own, so a run that is resumed makes the same ones."""

import hashlib


def derive_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]) >> 1
