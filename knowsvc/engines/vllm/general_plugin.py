"""What knowsvc checks and changes in vLLM. vLLM calls `install` in each of its processes."""

import logging
import os
import sys
from argparse import Namespace

from knowsvc.engines.vllm import front_end, meeting
from knowsvc.engines.vllm.compat import cpu_fixes, lora, prefixes, serve_command, worker_calls

logger = logging.getLogger(__name__)


def _check_before_loading() -> None:
    serve_command.validate_with(check_arguments)


def check_arguments(args: Namespace) -> None:
    with front_end.stopping_the_start():
        front_end.check_arguments(args)
    meeting.make_for_children()


# Each hook needs private names of vLLM's. This is what is lost in a version that lacks one.
HOOKS = {
    _check_before_loading: "--grpc is not refused, keys are checked late, and only one API process can serve",
    prefixes.share: "a pass with a LoRA adapter on the last layer computes the prompt again",
    prefixes.use_small_blocks: "each further pass computes more of the prompt again",
    lora.install: "a release with a LoRA adapter is refused",
    worker_calls.install: "fetching hidden states and scores may delay a step",
    cpu_fixes.repack_on_reload: "a release of new weights may be refused on a CPU",
    cpu_fixes.mend_seeds: "on a CPU, a request with a seed and a long prompt may stop the engine",
    cpu_fixes.mend_adapters: "adapters are slower on a CPU",
}


def install() -> None:
    # This kind of plugin also loads where nobody asked for knowsvc.
    if "knowsvc" in os.environ.get("VLLM_PLUGINS", "").split(","):
        with front_end.stopping_the_start():
            front_end.check_command(sys.argv)
        for hook, loss in HOOKS.items():
            try:
                hook()
            except (ImportError, AttributeError) as error:
                logger.warning("This vLLM lacks a name that knowsvc uses (%s), so %s", error, loss)
