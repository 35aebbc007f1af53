"""Four worker processes, and real SIGKILLs."""

import asyncio
import random
import subprocess
import sys
from pathlib import Path

from lodger import Input, ToolResult, TurnEnded
from lodger.extensions import Board
from lodger.stores import SQLiteStore

TASKS, WORKERS = 200, 4
PROGRAM = Path(__file__).with_name("killable_worker.py")


async def test_each_task_is_completed_once_and_in_order(tmp_path):
    chance, store = random.Random(10), SQLiteStore(tmp_path / "board.db")
    board = Board(store)
    for number in range(TASKS):
        after = [str(each + 1) for each in chance.sample(range(number), min(number, chance.randint(0, 3)))]
        await board.add(f"Task {number + 1}", after=after, priority=chance.randint(-3, 3))

    def start():
        return subprocess.Popen([sys.executable, PROGRAM, tmp_path], stdout=subprocess.PIPE)

    def end(worker):
        with worker:
            worker.kill()
        assert worker.returncode <= 0

    workers, kills = [start() for _ in range(WORKERS)], 0
    try:
        async with asyncio.timeout(100):
            while any(task.status != "done" for task in await board.tasks()):
                victim = chance.randrange(WORKERS)
                workers[victim].stdout.readline()  # or a slow machine would kill each before it had begun
                await asyncio.sleep(chance.uniform(0, 0.25))
                end(workers[victim])
                workers[victim], kills = start(), kills + 1
    finally:
        for worker in workers:
            end(worker)

    tasks, marks = await board.tasks(), (tmp_path / "marks").read_text().split()
    logs = {task.id: await store.log.read(task.session) for task in tasks}
    await store.close()
    assert kills >= 10 and len(marks) == len(set(marks))
    for task in tasks:
        of = {
            kind: [each for each in logs[task.id] if isinstance(each, kind)] for kind in (Input, ToolResult, TurnEnded)
        }
        assert [len(each) for each in of.values()] == [1, 1, 1] and task.result == f"Finished {task.id}."
        assert task.id in marks or of[ToolResult][0].is_error  # the model was told that a kill had cut it off
        assert all(logs[earlier][-1].time <= logs[task.id][0].time for earlier in task.after)
