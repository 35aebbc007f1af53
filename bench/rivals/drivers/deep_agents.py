"""Deep Agents as a durable coding agent: a local shell, AGENTS.md and a SQLite checkpointer."""

import os
import sys
from pathlib import Path

from deepagents import create_deep_agent
from deepagents.backends import LocalShellBackend
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver

model = ChatOpenAI(
    model="standin",
    base_url=os.environ["RIG_URL"],
    api_key=os.environ["RIG_API_KEY"],
    streaming=True,
    profile={"max_input_tokens": 1_000_000},
)
backend = LocalShellBackend(Path.cwd(), virtual_mode=False, env={"PATH": os.environ["PATH"]})
memory = [str(file) for file in Path.cwd().glob("AGENTS.md")] or None
with SqliteSaver.from_conn_string(os.environ["RIG_STATE"]) as saver:
    agent = create_deep_agent(model, backend=backend, memory=memory, checkpointer=saver)
    thread = {"configurable": {"thread_id": "rig"}}
    state = agent.invoke({"messages": [("user", sys.argv[1])]}, thread, durability="sync")
    print(state["messages"][-1].text)
