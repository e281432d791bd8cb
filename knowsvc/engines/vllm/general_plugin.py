"""What knowsvc changes in vLLM's engine. vLLM calls `install` in each of its processes."""

import os

from knowsvc.engines.vllm import cpu_fixes, prefixes


def install() -> None:
    # This kind of plugin also loads where nobody asked for knowsvc.
    if "knowsvc" in os.environ.get("VLLM_PLUGINS", "").split(","):
        prefixes.share()
        cpu_fixes.install()
