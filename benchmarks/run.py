"""Times prwb and its peers in one run, checks that they agree, and prints Markdown tables.

Suites on real data take its folder from PRWB_DATA. Progress goes to standard error.
"""

import argparse
import importlib
import os
import platform
import sys
from importlib import metadata
from pathlib import Path

import harness
import prwb

HERE = Path(__file__).resolve().parent
PEERS = ["numpy", "pot", "ott-jax", "geomloss", "scikit-learn"]
THREAD_LIMITS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"]


def suites() -> list[str]:
    return sorted(
        path.stem for path in HERE.glob("*.py") if "\ndef run(" in path.read_text("utf-8")
    )


def setting() -> str:
    installed = {package.name.lower().replace("_", "-") for package in metadata.distributions()}
    software = [f"prwb {prwb.__version__}", f"Python {platform.python_version()}"]
    software += [f"{name} {metadata.version(name)}" for name in PEERS if name in installed]
    software += [f"{name}={os.environ[name]}" for name in THREAD_LIMITS if name in os.environ]
    return f"{harness.hardware()}; {', '.join(software)}."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="*", help=f"any of {', '.join(suites())} (default: all)")
    chosen = parser.parse_args().suite or suites()
    if unknown := set(chosen) - set(suites()):
        parser.error(f"no suite is named {min(unknown)}; choose from {', '.join(suites())}")

    sys.path.append(str(HERE.parent / "baseline"))
    print(setting())
    failed = False
    for name in chosen:
        print(f"\n## {name}", flush=True)
        try:
            for table in importlib.import_module(name).run():
                print(f"\n{table}", flush=True)
                failed |= bool(table.failures)
        except harness.Skipped as reason:
            print(f"\nSkipped: {reason}.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
