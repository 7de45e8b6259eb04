"""Print the benchmark table: python benchmarks/run.py [SECTION ...]. It needs Linux and the benchmark extra."""

import os
import statistics
import sys
from importlib import import_module

# Each section is a function in the module named. Dask's workers import this file, so it imports no peer itself.
SECTIONS = {
    **dict.fromkeys(["headline", "real", "small", "large", "unpenalised", "interfaces"], "fits"),
    **dict.fromkeys(["optimizers", "prediction", "functions", "startup", "files"], "calls"),
    **dict.fromkeys(["records", "streams"], "serving"),
    "tables": "inference",
    "families": "families",
    **dict.fromkeys(["paths", "many_class_paths"], "paths"),
    **dict.fromkeys(["persisted", "parquet"], "cluster"),
}


def main():
    chosen = sys.argv[1:] or list(SECTIONS)
    if not set(chosen) <= set(SECTIONS):
        sys.exit(f"The sections are {', '.join(SECTIONS)}")
    # These pin OpenBLAS to one kernel, and an old one slows the peers more than logreg.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    import_module("scipy.linalg")
    kernels = {each.get("architecture") for each in import_module("threadpoolctl").threadpool_info()}
    print(f"OpenBLAS kernel: {', '.join(filter(None, kernels))}\n")
    print("| Problem | logreg | Beside | Which is | Ratio | Note |\n|---|--:|--:|---|--:|---|")
    ratios = []
    for name in chosen:
        print(f"| **{name}** | | | | | |")
        for row in getattr(import_module(SECTIONS[name]), name)():
            print(row, flush=True)
            ratios += [row.ratio] * row.large
    if ratios:
        print(f"\nGeometric mean over the {len(ratios)} large fits: {statistics.geometric_mean(ratios):.1f}×")


if __name__ == "__main__":
    main()
