"""`--scope full`, the paper's method: every weight evolves, and both passes are scored."""

from trainer.esma.full.scope import check, open_scope

__all__ = ["check", "open_scope"]
