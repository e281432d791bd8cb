"""What a server says of its settings when it starts."""

import logging
from collections.abc import Iterable

from knowsvc.common.config import Config
from knowsvc.common.profiles import Profile
from knowsvc.common.variables import unread_variables
from knowsvc.settings import Settings

logger = logging.getLogger(__name__)


def announce_settings(settings: Settings, config: Config) -> None:
    for sentence in unread_variables(config):
        logger.warning(sentence)
    if settings.trimming_changes_webhook_key:
        logger.warning(
            "KNOWSVC_WEBHOOK_SECRET begins or ends with white space. Webhooks are signed without it, "
            "so a receiver that keeps it will refuse them"
        )
    logger.info(_stored_text(config.profiles.values()))


def _stored_text(profiles: Iterable[Profile]) -> str:
    stored = []
    for profile in profiles:
        kinds = []
        if profile.audit_rate:
            kinds.append(f"{100 * profile.audit_rate:g}% of answers, for audits")
        if profile.mode == "review":
            kinds.append("unsure answers, for review")
        if kinds:
            stored.append(f"in the profile {profile.name}, {', and '.join(kinds)}")
    if not stored:
        return "No text is stored, unless a request asks for review. For audits, set KNOWSVC_AUDIT_RATE"
    return f"Text is stored: {'; '.join(stored)}. No other text is, unless a request asks for review"
