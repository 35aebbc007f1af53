"""A worker whose tasks note in a file when they do their work."""

import asyncio
import os
import sys

from lodger import Agent
from lodger.extensions import Board
from lodger.stores import SQLiteStore
from lodger.testing import ScriptedModel, call


async def main(folder):
    store = SQLiteStore(f"{folder}/board.db")
    board, marks = Board(store), os.open(f"{folder}/marks", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def agent_for(task):
        async def work() -> None:
            os.write(marks, f"{task.id}\n".encode())
            await asyncio.sleep(0.03)

        async def script(prompt):
            await asyncio.sleep(0.03)
            return call("work") if len(prompt.messages) == 1 else f"Finished {task.id}."

        return Agent(ScriptedModel(then=script), tools=[work], extensions=[board], store=store)

    print("ready", flush=True)
    await board.work(agent_for, until_idle=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
