"""Workers on PostgreSQL: `POSTGRES_URL=postgresql://… python bench/machines.py`. It makes its own databases."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import httpx2
import psycopg
from harnesses import cpu_seconds, install, lodger, resident_mb
from standin import Json, StandIn

from lodger import Agent
from lodger.testing import ScriptedModel, call

WORKERS, SLOTS, MODEL_SECONDS, ROUNDS = (1, 2, 4), 10, 2.0, 10
STEPS, STEP_RUNS, TAKEOVERS, TAKEOVER_TARGET = 200, 5, 3, 10
_TOKEN = "a-token-for-the-benchmark"


@contextmanager
def database() -> Iterator[str]:
    server, name = os.environ.get("POSTGRES_URL") or sys.exit(__doc__), f"lodger_bench_{os.urandom(4).hex()}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}".encode())
        try:
            yield f"{server}{'&' if '?' in server else '?'}dbname={name}"
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)".encode())


class Cluster(ExitStack):
    def __enter__(self) -> "Cluster":
        self.url, self.model = self.enter_context(database()), self.enter_context(StandIn())
        self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.model.script = _slowly
        address = self.start("api", "serve", "--api-only", "--port", "0")[1].split('"url":"')[1].partition('"')[0]
        headers = {"authorization": f"Bearer {_TOKEN}"}
        self.api = self.enter_context(httpx2.Client(base_url=f"{address}/api", headers=headers, trust_env=False))
        return self

    def start(self, machine: str, *arguments: str) -> tuple["subprocess.Popen[bytes]", str]:
        """With the first line of its log."""
        harness = install(lodger, self._scratch / machine, self.model.url)
        settings, log = self._scratch / machine / "home/config.toml", self._scratch / machine / "log"
        tables = f"[service]\nmax_sessions = {SLOTS}\n[server]\nrequests_per_minute = 1000000\n"
        settings.write_text(f'store = "{self.url}"\nenvironment = "virtual"\n{settings.read_text()}{tables}')
        variables = harness.variables | {"LODGER_MACHINE": machine, "LODGER_TOKEN": _TOKEN}
        with log.open("w") as errors:
            process = self.enter_context(subprocess.Popen([*harness.command, *arguments], env=variables, stderr=errors))
        self.callback(process.kill)
        while not log.read_text().endswith("\n"):
            time.sleep(0.05)
        return process, log.read_text()

    def send(self) -> None:
        session = self.api.post("/sessions", json={}).raise_for_status().json()["id"]
        self.api.post(f"/sessions/{session}/messages", json={"text": "Hello"}).raise_for_status()

    def await_requests(self, count: int) -> float:
        """When the last of them arrived."""
        while len(self.model.exchanges) < count:
            time.sleep(0.05)
        return self.model.exchanges[count - 1].arrived


def _slowly(_: list[Json]) -> list[Json]:
    time.sleep(MODEL_SECONDS)
    return [{"content": "DONE"}]


def throughput(workers: int) -> tuple[float, float, float]:
    """Turns a second with a full queue, and a worker's CPU time a turn and its memory. Two rounds warm it up."""
    with Cluster() as cluster:
        slots = workers * SLOTS
        for _ in range(slots * (ROUNDS + 3)):
            cluster.send()
        pids = [cluster.start(f"worker{number}", "worker")[0].pid for number in range(workers)]
        began, used = cluster.await_requests(2 * slots), sum(map(cpu_seconds, pids))
        ended, turns = cluster.await_requests((2 + ROUNDS) * slots), ROUNDS * slots
        return turns / (ended - began), (sum(map(cpu_seconds, pids)) - used) / turns, max(map(resident_mb, pids))


def takeover(how: signal.Signals) -> float:
    with Cluster() as cluster:
        doomed, _ = cluster.start("one", "worker")
        cluster.send()
        cluster.await_requests(1)
        doomed.send_signal(how)
        began = time.perf_counter()
        cluster.start("other", "worker")
        return cluster.await_requests(2) - began


def look() -> str:
    return "x" * 1_000


async def step(store: str) -> float:
    model = ScriptedModel(*[call("look")] * STEPS, then="Done.", context_window=10**8)
    async with Agent(model, tools=[look], store=store) as agent:
        await agent.store.log.info("")
        began = time.perf_counter()
        await agent.run("Look.")
        return (time.perf_counter() - began) / STEPS


def main() -> None:
    with database() as url, tempfile.TemporaryDirectory() as scratch:
        pairs = [[asyncio.run(step(each)) for each in (f"{scratch}/a.db", url)] for _ in range(STEP_RUNS)]
    file, server = map(median, zip(*pairs, strict=True))
    print(f"a step: SQLite {file * 1e3:.2f} ms; PostgreSQL {server * 1e3:.2f} ms; ratio {server / file:.2f}")
    for workers in WORKERS:
        rate, cpu, memory = throughput(workers)
        share = rate / (workers * SLOTS / MODEL_SECONDS)
        costs = f"{cpu * 1e3:.0f} ms a turn; {memory:.0f} MB"
        print(f"{workers} workers: {rate:.1f} turns/s, {share:.0%} of the ideal; {costs}")
    slowest = {how.name: max(takeover(how) for _ in range(TAKEOVERS)) for how in (signal.SIGKILL, signal.SIGSTOP)}
    print("; ".join(f"takeover after {name}: {seconds:.1f} s" for name, seconds in slowest.items()))
    sys.exit(max(slowest.values()) > TAKEOVER_TARGET)


if __name__ == "__main__":
    main()
