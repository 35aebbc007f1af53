"""A server of the older protocol, with the flaws that its arguments name. A path among them logs what it hears."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from queue import Queue

FLAWS = sys.argv[1:]
LOG = next((Path(each) for each in FLAWS if each.startswith("/")), Path(os.devnull))
LONG = "fetch_the_quarterly_report_of_the_regional_office_and_then_"
TOOLS = [
    "echo",
    "pid",
    "hang",
    "die",
    "huge",
    "steady",
    "ask",
    "grow",
    "picture",
    "dotted.name",
    LONG + "print",
    LONG + "mail",
]
answers = Queue()


def send(**message):
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def listing(cursor):
    tools = [{"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}} for name in TOOLS]
    tools = [tool | {"annotations": {}} for tool in tools] if "plain" in FLAWS else tools
    untyped = {"type": "object", "properties": {"words": {"type": "array"}, "any": True}}
    if cursor:
        return {"tools": [*tools[3:], {"name": "untyped", "inputSchema": untyped}, {"name": "bare"}, {"name": 7}]}
    return {"tools": tools[:3], "nextCursor": "more"}


def run(id, name, arguments, meta):
    text = f"{name} {json.dumps(arguments)}"
    if name == "pid":
        text = f"{os.getpid()} {subprocess.Popen(['sleep', '100'], stdin=-3, stdout=-3, stderr=-3).pid}"
    elif name == "hang":
        return
    elif name == "bare":
        send(id=id, result={"content": [{"type": "hologram"}, {"type": "text", "text": "cut \ud83d"}]})
        return
    elif name == "die":
        subprocess.Popen(["sleep", "100"])
        print("Out of ink.", file=sys.stderr, flush=True)
        os._exit(3)
    elif name == "huge":
        text = "x" * 21_000_000
    elif name == "steady":
        for step in range(8):
            time.sleep(0.5)
            send(method="notifications/progress", params={"progressToken": meta["progressToken"], "progress": step})
    elif name == "ask":
        send(
            id=f"q{id}", method="elicitation/create", params={"message": "Well?", "requestedSchema": arguments["form"]}
        )
        text = json.dumps(answers.get(), sort_keys=True)
    elif name == "grow":
        TOOLS.append("sprout")
        send(method="notifications/tools/list_changed")
    elif name == "picture":
        send(id=id, result={"content": [{"type": "image", "mimeType": "image/png", "data": "AAAAAAAA"}]})
        return
    send(id=id, result={"content": [{"type": "text", "text": text}]})


with LOG.open("a") as log:
    print(f"started {os.getpid()}", file=log, flush=True)
    if "silent" in FLAWS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(100)
    if "broken" in FLAWS:
        sys.exit("No licence was found.")
    print("Welcome to the odd server!", flush=True)
    for line in sys.stdin:
        print(line, end="", file=log, flush=True)
        message = json.loads(line)
        method, id, params = message.get("method"), message.get("id"), message.get("params") or {}
        if method == "initialize":
            about = {"serverInfo": {"name": "odd", "version": "1"}, "capabilities": {"tools": {}}}
            send(id=id, result={"protocolVersion": "2025-11-25", **about})
        elif method == "tools/list":
            send(id=id, result=listing(params.get("cursor")))
        elif method == "tools/call" and params["arguments"].get("wedge"):
            time.sleep(100)
        elif method == "tools/call":
            work = id, params["name"], params.get("arguments"), params.get("_meta")
            threading.Thread(target=run, args=work, daemon=True).start()
        elif method is None:
            answers.put(message["result"])
        elif id is not None and "brittle" in FLAWS:
            sys.exit("Unknown request.")
        elif id is not None:
            send(id=id, error={"code": -32601, "message": "Method not found"})
