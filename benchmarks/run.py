"""Print the benchmark table: python benchmarks/run.py [SECTION ...]. It needs Linux and the benchmark extra."""

import statistics
import sys
from importlib import import_module

# Each section is a function in the module named. Dask's workers import this file, so it imports no peer itself.
SECTIONS = {
    **dict.fromkeys(["targets", "sweep", "interfaces"], "fits"),
    **dict.fromkeys(["optimizers", "prediction", "functions", "startup", "files"], "calls"),
    **dict.fromkeys(["records", "streams"], "serving"),
    "tables": "inference",
    "families": "families",
    "paths": "paths",
    **dict.fromkeys(["persisted", "parquet"], "cluster"),
}


def main():
    chosen = sys.argv[1:] or list(SECTIONS)
    if not set(chosen) <= set(SECTIONS):
        sys.exit(f"The sections are {', '.join(SECTIONS)}")
    print("| Problem | logreg | Beside | Which is | Ratio | Target | Note |\n|---|--:|--:|---|--:|--:|---|")
    ratios = []
    for name in chosen:
        print(f"| **{name}** | | | | | | |")
        for row in getattr(import_module(SECTIONS[name]), name)():
            print(row, flush=True)
            ratios += [row.ratio] * row.large
    if ratios:
        print(f"\nGeometric mean over the {len(ratios)} large fits: {statistics.geometric_mean(ratios):.1f}×")


if __name__ == "__main__":
    main()
