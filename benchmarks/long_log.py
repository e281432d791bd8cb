"""`knowsvc score` on a long log: its rate and its memory, and whether every row is there after a kill halfway.

    python -m benchmarks.long_log [--rows 100000]

The server is a real one, whose engine answers at once and which has no encoders. One row in a thousand is damaged.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.fast_server import fast_server
from benchmarks.machine import hardware
from tests.support.chat import user
from tests.support.tiny import tiny_model

_BAD_EVERY = 1000


def line(number: int) -> str:
    request = {"model": "logged", "messages": user(f"Where is parcel {number}?")}
    response = {"choices": [{"message": {"role": "assistant", "content": f"It is in depot {number % 97}."}}]}
    text = json.dumps({"id": number, "request": request, "response": response, "trace": {"span": f"{number:032x}"}})
    return text[:40] if number % _BAD_EVERY == _BAD_EVERY - 1 else text


def run(command: list[str], out: Path, kill_at: int | None) -> tuple[dict[int, int], float]:
    """Its memory by the number of rows that were written, and its CPU time."""
    memory, rows, seconds = {}, 0, 0.0
    notes = out.with_suffix(".log")
    with (
        notes.open("w") as printed,
        psutil.Popen(command, stdout=printed, stderr=printed) as process,
        out.open("rb") as written,
    ):
        while process.poll() is None:
            rows += written.read().count(b"\n")
            with suppress(psutil.Error):
                memory[rows] = max(memory.get(rows, 0), process.memory_info().rss)
                seconds = sum(process.cpu_times()[:2])
            if kill_at and rows >= kill_at:
                process.kill()
            time.sleep(0.2)
    if process.returncode > 0:
        sys.exit(notes.read_text())
    return memory, seconds


def check(out: Path, rows: int) -> None:
    with out.open() as file:
        for number, text in zip(range(rows), file, strict=True):
            row = json.loads(text)
            if row.pop("knowledge") is None:
                assert number % _BAD_EVERY == _BAD_EVERY - 1, row
                assert row["unread"] == line(number).strip() and f"line {number + 1}:" in row["knowledge_error"]
            else:
                assert row == json.loads(line(number))
    print(f"All {rows:,} rows are there once, in order and with their columns.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        log, out = folder / "log.jsonl", folder / "scored.jsonl"
        log.write_text("".join(f"{line(number)}\n" for number in range(rows)))
        out.touch()
        settings = {"model": tiny_model(folder / "model"), "home": folder / "home"}
        # They would take most of the time, and it is the command that is measured.
        settings |= {"encoder": scratch, "reader": "none"}
        with fast_server(folder / "server.log", **settings) as (url, _):
            command = [sys.executable, "-m", "knowsvc", "score", str(log), "--out", str(out), "--url", url]
            began = time.monotonic()
            first, first_seconds = run(command, out, kill_at=rows // 2)
            second, second_seconds = run(command, out, kill_at=None)
            seconds = time.monotonic() - began
        check(out, rows)
    print(f"Killed at {max(first):,} rows. In all {seconds:.0f} s, {first_seconds + second_seconds:.0f} s of its CPU.")
    for share in (0.1, 0.25, 0.5, 0.75, 1):
        peak = max(size for memory in (first, second) for done, size in memory.items() if done <= share * rows)
        print(f"The command's peak up to row {share * rows:,.0f}: {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
