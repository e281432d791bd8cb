"""Verdicts as a server records them."""

import secrets

from knowsvc.protocol import Knowledge
from knowsvc.review.records import Record, StoredText
from tests.support.chat import user


def record(confidence=0.3, drawn_as=None, *, question="Why?", draft="Because.", signals=(), **fields):
    knowledge = Knowledge(
        knows=confidence >= 0.5,
        confidence=confidence,
        calibrated=True,
        calibration="shipped",
        threshold=0.5,
        action="sent_to_review" if drawn_as == "review" else "answered",
        reason=None,
        release="base",
        signals=dict(signals),
    )
    defaults = {
        "completion_id": f"chatcmpl-{secrets.token_hex(16)}",
        "choice": 0,
        "owner": "",
        "signals_key": None,
        "language": "en",
        "audit_rate": 0.02,
        "audited": drawn_as == "audit",
        "text": StoredText(user(question), draft) if drawn_as else None,
    }
    return Record(knowledge=knowledge, drawn_as=drawn_as, **defaults | fields)
