"""Print the benchmark table: python benchmarks/run.py [SECTION ...]. It needs Linux and the benchmark extra."""

import statistics
import sys

import calls
import cluster
import fits
import inference
import paths

SECTIONS = {
    section.__name__: section
    for section in (
        fits.targets,
        fits.sweep,
        fits.interfaces,
        calls.optimizers,
        calls.prediction,
        calls.functions,
        calls.startup,
        calls.files,
        inference.tables,
        paths.paths,
        cluster.persisted,
        cluster.parquet,
    )
}


def main():
    chosen = sys.argv[1:] or list(SECTIONS)
    if not set(chosen) <= set(SECTIONS):
        sys.exit(f"The sections are {', '.join(SECTIONS)}")
    print("| Problem | logreg | Beside | Which is | Ratio | Target | Note |\n|---|--:|--:|---|--:|--:|---|")
    ratios = []
    for name in chosen:
        print(f"| **{name}** | | | | | | |")
        for row in SECTIONS[name]():
            print(row, flush=True)
            ratios += [row.ratio] * row.large
    if ratios:
        print(f"\nGeometric mean over the {len(ratios)} large fits: {statistics.geometric_mean(ratios):.1f}×")


if __name__ == "__main__":
    main()
