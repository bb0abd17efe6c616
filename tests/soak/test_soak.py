"""The soak of `python -m benchmarks.soak`, cut short."""

import subprocess
import sys
from pathlib import Path


def test_a_short_soak_breaks_no_promise():
    # In a process of its own, where no other test's threads and garbage are counted.
    size = ["--requests=600", "--at-once=40", "--patience=0.5"]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.soak", *size],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    endings = ["answered", "abandoned", "cancelled", "failed after output"]
    for row in ["requests | 600", "hedges", *(f"requests {ending}" for ending in endings)]:
        assert f"| {row} |" in done.stdout
