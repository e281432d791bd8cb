"""How often the live figures' 95% intervals hold the truth, from 3 audits to 3,000.

    python -m benchmarks.intervals [--runs 200] [--moving] [--audits N ...]

Each cell is the worst of five kinds of simulated traffic. With `--moving`, it is also the worst of four ways in which
the audit rate moves between 0.01 and 1. The second table counts only the intervals that the page shows, where it
showed at least 50.
"""

import argparse
from itertools import product

from tests.support.audits import SCHEDULES, TRAFFIC, coverage

AUDITS = (3, 10, 30, 100, 300, 1000, 3000)
FEWEST = 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--moving", action="store_true")
    parser.add_argument("--audits", type=int, nargs="+", default=AUDITS)
    options = parser.parse_args()
    schedules = SCHEDULES.values() if options.moving else [((0.02, 1),)]
    cases = list(product(TRAFFIC.values(), schedules))
    found = {}
    for audits in options.audits:
        found[audits] = [coverage(traffic, audits, options.runs, schedule=schedule) for traffic, schedule in cases]
    for title, only_shown in (("Every interval", False), ("Those shown", True)):
        print(f"\n| {title} | {' | '.join(f'{audits:,}' for audits in found)} |\n|---|{'---|' * len(found)}")
        for name in found[max(found)][0]:
            cells = []
            for kinds in found.values():
                held = [kind[name][kind[name][:, 1] | (not only_shown), 0] for kind in kinds if name in kind]
                shares = [each.mean() for each in held if len(each) >= FEWEST]
                cells.append(f"{min(shares):.1%}" if shares else "–")
            print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
