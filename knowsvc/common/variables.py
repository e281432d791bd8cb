"""Environment variables that look like settings, and that nothing reads."""

import os
from difflib import get_close_matches

from knowsvc.common.config import Config
from knowsvc.settings import PREFIX, Settings


def unread_variables(config: Config) -> list[str]:
    """A sentence for each, with the setting that it comes closest to."""
    settings = [name.upper() for name in Settings.model_fields]
    secrets = {secret.get_secret_value() for key in config.keys for secret in key.secrets}
    links = _service_links()
    sentences = []
    for variable, value in sorted(os.environ.items()):
        if not variable.upper().startswith(PREFIX) or variable.startswith(links):
            continue
        name = variable.upper().removeprefix(PREFIX)
        # A named key's `secret_env` may name any variable, and one that waits for a rotation is empty.
        if name in settings or not value or value.strip() in secrets:
            continue
        sentence = f"{variable} is no setting, and is ignored"
        if closest := get_close_matches(name, settings, n=1):
            sentence += f": the nearest is {PREFIX}{closest[0]}"
        sentences.append(sentence)
    return sentences


def _service_links() -> tuple[str, ...]:
    """How the variables begin that Kubernetes sets for each Service. Ours is often named knowsvc."""
    beginnings = []
    for variable in os.environ:
        if variable.endswith("_SERVICE_HOST"):
            service = variable.removesuffix("_SERVICE_HOST")
            beginnings += [variable, f"{service}_SERVICE_PORT", f"{service}_PORT"]
    return tuple(beginnings)
