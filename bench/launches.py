"""Running one turn in a new process, and timing it from outside."""

import sys
import time
from itertools import count, pairwise
from subprocess import DEVNULL, PIPE, Popen

from harnesses import Harness, peak_mb
from standin import Json, StandIn, tool_call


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
