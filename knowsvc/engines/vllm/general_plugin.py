"""What knowsvc changes in vLLM's engine. vLLM calls `install` in each of its processes."""

import os

from knowsvc.engines.vllm.compat import cpu_fixes, prefixes, worker_calls


def install() -> None:
    # This kind of plugin also loads where nobody asked for knowsvc.
    if "knowsvc" in os.environ.get("VLLM_PLUGINS", "").split(","):
        prefixes.share()
        cpu_fixes.install()
        worker_calls.install()
