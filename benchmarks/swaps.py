"""A soak of hot swaps under load, on a tiny model. Each reply must equal a cold start's on the release that it names.

python -m benchmarks.swaps [--swaps 1000] [--engines local vllm]
"""

import argparse
import asyncio
import random
import tempfile
import time
from pathlib import Path

from tests.support.releases import every_kind, soak
from tests.support.servers import SMALL_ADAPTERS, serving
from tests.support.tiny import tiny_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--swaps", type=int, default=1000)
    parser.add_argument("--engines", nargs="+", default=["local", "vllm"])
    arguments = parser.parse_args()
    for engine in arguments.engines:
        with tempfile.TemporaryDirectory() as scratch:
            home, model = Path(scratch, "home"), tiny_model(Path(scratch, "model"))
            expected = dict(asyncio.run(every_kind(home, model)).values())
            draw, order = random.Random(0), [next(iter(expected))]
            while len(order) < arguments.swaps:
                order.append(draw.choice([release for release in expected if release != order[-1]]))
            with serving(engine, model, home, vllm_arguments=SMALL_ADAPTERS) as server:
                start = time.monotonic()
                served, failed, mixed = soak(server, order, expected)
                counts = (
                    f"{len(served)} replies from {len(set(served))} releases, {len(failed)} failed, {len(mixed)} mixed"
                )
                print(f"{engine}: {len(order)} swaps in {time.monotonic() - start:.0f} s; {counts}", flush=True)


if __name__ == "__main__":
    main()
