"""What Lodger costs beside Pi, in one run: `python bench/overhead.py`. See docs/performance.md."""

import sys
import tempfile
import time
from itertools import count, pairwise
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, PIPE, Popen

from harnesses import Harness, install, lodger, peak_mb, pi
from standin import Json, StandIn, tool_call

STEPS, STARTS, ROUNDS = 500, 5, 3
TARGETS = {"start, ms": 0.4, "resume, ms": 0.4, f"{STEPS} steps, ms": 0.25}  # as shares of Pi's
MAX_MB = 50


def turn(harness: Harness, model: StandIn, *flags: str, reads: int = 0) -> tuple[float, float, float]:
    """Milliseconds to the first request, milliseconds between replies and requests, and peak megabytes."""
    peaks = []
    numbers = count()

    def script(messages: list[Json]) -> list[Json]:
        if not model.exchanges[-1].offers_tools:
            return [{"content": "A short summary."}]
        done = next(numbers)
        if done and f"page {done - 1} " not in str(messages[-1]["content"]):
            return [{"content": "A read failed."}]
        if done < reads:
            return [tool_call(f"call_{done}", "read", path=f"{harness.project}/page{done}.txt")]
        peaks.append(peak_mb(process.pid))
        return [{"content": "DONE"}]

    model.script, model.exchanges = script, []
    command, began = [*harness.command, *flags, "-p", "Go."], time.perf_counter()
    process = Popen(command, cwd=harness.project, env=harness.variables, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
    out, err = process.communicate()
    if b"DONE" not in out:
        sys.exit(f"{command} did not finish: {out[-500:]!r} {err[-500:]!r}")
    between = sum(later.arrived - earlier.answered for earlier, later in pairwise(model.exchanges))
    return (model.exchanges[0].arrived - began) * 1000, between * 1000, peaks[0]


def write_pages(harness: Harness, pages: int) -> None:
    for n in range(pages):
        (harness.project / f"page{n}.txt").write_text(f"page {n} has a line of about fifty characters, so.\n" * 20)


def measure(harness: Harness, model: StandIn) -> dict[str, float]:
    turn(harness, model)  # the first run makes the home's files
    start = median(turn(harness, model)[0] for _ in range(STARTS))
    write_pages(harness, STEPS)
    _, steps, memory = turn(harness, model, reads=STEPS)
    resume = median(turn(harness, model, "--continue")[0] for _ in range(STARTS))
    return {"start, ms": start, "resume, ms": resume, f"{STEPS} steps, ms": steps, "peak, MB": memory}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, StandIn() as model:
        rounds = [
            [measure(install(each, Path(scratch, f"{each.__name__}{n}"), model.url), model) for each in (lodger, pi)]
            for n in range(ROUNDS)
        ]
    ours, theirs = ({name: median(run[name] for run in runs) for name in runs[0]} for runs in zip(*rounds, strict=True))
    limits = {name: share * theirs[name] for name, share in TARGETS.items()} | {"peak, MB": MAX_MB}
    print(f"{'':16}{'Lodger':>8}{'Pi':>8}{'ratio':>8}")
    for name, figure in ours.items():
        verdict = "" if figure <= limits[name] else "  over target"
        print(f"{name:16}{figure:8.0f}{theirs[name]:8.0f}{figure / theirs[name]:8.2f}{verdict}")
    sys.exit(any(ours[name] > limit for name, limit in limits.items()))


if __name__ == "__main__":
    main()
