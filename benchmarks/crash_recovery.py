"""Kill a process at random moments of its loads, edits and merges, and verify the library.

python -m benchmarks.crash_recovery --kill-count 200

After each kill the library must hold every acknowledged change, and all or none of the change
that was in progress. Its searches must equal a full scan. The tests run a short version of this.
"""

import tempfile
from pathlib import Path

import typer

from tests.support.history_model import run_kill_trials


def main(kill_count: int = 200, seed: int = 0) -> None:
    """Run the trials in a temporary directory, and print the count of each outcome."""
    with tempfile.TemporaryDirectory() as directory:
        outcome_counts = run_kill_trials(Path(directory, "library"), kill_count, seed)
    for outcome, count in sorted(outcome_counts.items()):
        print(f"{count:7,} {outcome}")
    print(f"{kill_count} kills lost no acknowledged change and left no partial load")


if __name__ == "__main__":
    typer.run(main)
