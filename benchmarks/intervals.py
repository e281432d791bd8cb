"""How often the live figures' 95% intervals hold the truth, from 3 audits to 3,000.

    python -m benchmarks.intervals [--runs 200]

Each cell is the worst of five kinds of simulated traffic. The second table counts only the intervals that the page
shows, where it showed at least 50.
"""

import argparse

from tests.support.audits import TRAFFIC, coverage

AUDITS = (3, 10, 30, 100, 300, 1000, 3000)
FEWEST = 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    found = {audits: [coverage(traffic, audits, runs) for traffic in TRAFFIC.values()] for audits in AUDITS}
    for title, only_shown in (("Every interval", False), ("Those shown", True)):
        print(f"\n| {title} | {' | '.join(f'{audits:,}' for audits in AUDITS)} |\n|---|{'---|' * len(AUDITS)}")
        for name in found[AUDITS[-1]][0]:
            cells = []
            for kinds in found.values():
                held = [kind[name][kind[name][:, 1] | (not only_shown), 0] for kind in kinds if name in kind]
                shares = [each.mean() for each in held if len(each) >= FEWEST]
                cells.append(f"{min(shares):.1%}" if shares else "–")
            print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
