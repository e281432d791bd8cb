"""`--scope full`, the paper's method: every weight evolves, and both passes are scored."""

from trainer.esma.full.scope import open_scope

__all__ = ["open_scope"]
