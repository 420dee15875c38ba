"""Kill runs, resumes and comparisons 60 times, and check every byte afterwards: python -m benchmarks.kills"""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.evolve.fault_injection import COMPARE_ARGUMENTS, RUN_ARGUMENTS, kill_and_resume

CASES = {"runs": (RUN_ARGUMENTS, 40), "comparisons": (COMPARE_ARGUMENTS, 20)}


def main() -> None:
    for name, (arguments, kill_count) in CASES.items():
        with TemporaryDirectory() as directory:
            count = kill_and_resume(arguments, Path(directory), kill_count)
        print(f"{kill_count} kills of {count} {name}: each resumed to the bytes of an uninterrupted one", flush=True)


if __name__ == "__main__":
    main()
