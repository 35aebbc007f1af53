"""The floor: asyncio, SQLite and a socket. Each message is encoded once and committed."""

import asyncio
import json
import os
import sqlite3
import sys


async def main() -> None:
    db = sqlite3.connect(os.environ["RIG_STATE"], isolation_level=None)
    db.executescript("pragma journal_mode=wal; pragma synchronous=full; create table if not exists log(m)")
    history = [row[0] for row in db.execute("select m from log")]

    def record(message: dict[str, object]) -> None:
        history.append(json.dumps(message).encode())
        db.execute("insert into log values (?)", history[-1:])

    host, port = os.environ["RIG_URL"].split("/")[2].split(":")
    reader, writer = await asyncio.open_connection(host, int(port))
    record({"role": "user", "content": sys.argv[1]})
    while True:
        body = b'{"stream":true,"tools":[{}],"messages":[%s]}' % b",".join(history)
        writer.write(b"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        lines = (await reader.readuntil(b"\r\n0\r\n\r\n")).split(b"\n")
        delta = json.loads(next(line for line in lines if line.startswith(b"data: {"))[6:])["choices"][0]["delta"]
        record(delta)
        if "tool_calls" not in delta:
            return print(delta["content"])
        call = delta["tool_calls"][0]
        with open(json.loads(call["function"]["arguments"])["path"]) as file:  # noqa: PTH123 - importing pathlib would raise the floor
            record({"role": "tool", "tool_call_id": call["id"], "content": file.read()})


asyncio.run(main())
