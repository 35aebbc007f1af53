"""What the doubles of Modal, Daytona and Runloop share. Each serves a real SDK, and runs its commands here.

A sandbox is a group of processes with a home of its own. What is kept while it is stopped is moved out of sight.
"""

import asyncio
import itertools
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from aiohttp import web

KEY = "cloud-key-0123456789"


class Run:
    """A process whose output is kept, so that it can be read from any offset."""

    def __init__(self, process):
        self.process, self.output, self.has_ended = process, bytearray(), False
        self._grown = asyncio.Event()
        self._reading = asyncio.create_task(self._read())

    async def follow(self, offset):
        """Yields each piece with the offset at which it starts."""
        while offset < len(self.output) or not self.has_ended:
            if piece := bytes(self.output[offset : offset + 100_000]):
                yield offset, piece
                offset += len(piece)
            else:
                await self._grown.wait()

    async def write(self, data, *, is_last=False):
        self.process.stdin.write(data)
        with suppress(ConnectionError):
            await self.process.stdin.drain()
        if is_last:
            self.process.stdin.close()

    async def _read(self):
        while not self.has_ended:
            piece = await self.process.stdout.read(1_000_000)
            self.output += piece
            self.has_ended = not piece
            self._grown.set()
            self._grown = asyncio.Event()


class Box:
    """`kept` is the folder whose content outlasts a stop. It lies in `shelf` meanwhile."""

    def __init__(self, id, name, request, home, kept, shelf):
        self.id, self.name, self.request, self.home = id, name, request, home
        self._kept, self._shelf = kept, shelf
        self.runs, self.state = {}, "stopped"
        home.mkdir()

    def start(self):
        if self._kept and self._shelf.exists():
            self._shelf.rename(self._kept)
        self.state = "running"

    async def run(self, id, *arguments):
        variables = {"PATH": os.defpath, "HOME": str(self.home)}
        process = await asyncio.create_subprocess_exec(
            *arguments, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, cwd=self.home, env=variables, start_new_session=True
        )
        self.runs[id] = Run(process)
        return self.runs[id]

    def stop(self, state="stopped"):
        if self.state == "running":
            while ours := self.processes():
                for id in ours:
                    with suppress(ProcessLookupError):
                        os.kill(id, signal.SIGKILL)
            if self._kept and self._kept.exists():
                self._kept.rename(self._shelf)
        self.state = state

    def processes(self):
        """Those that were started in it, known by the home that they inherit."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"HOME={self.home}".encode() in (process / "environ").read_bytes().split(b"\0"):
                    found.append(int(process.name))
        return found


class CloudDouble:
    """`folder` is where a sandbox has its project, unless a test shares its own folder with it."""

    def __init__(self, root):
        self.root, self.folder = root, root / "project"
        self.boxes, self.ids = {}, itertools.count(1)
        self.loses_next_creation = False  # it makes the sandbox, and answers with an error
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        self.url = f"http://127.0.0.1:{self.call(self.listen())}"
        return self

    def __exit__(self, *_):
        self.call(self._end())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def add(self, id, name, request, *, kept, shelf):
        box = self.boxes[id] = Box(id, name, request, self.root / f"home-{id}", kept, self.root / f"shelf-{shelf}")
        box.start()
        return box

    def running(self):
        return [box for box in list(self.boxes.values()) if box.state == "running"]

    def stored(self):
        """The names of what costs storage."""
        return [box.name for box in self.boxes.values() if box.state != "deleted"]

    def lose_everything(self):
        for box in self.boxes.values():
            box.stop("deleted")

    async def _end(self):
        for box in self.boxes.values():
            box.stop()
            for run in box.runs.values():
                run.process.stdin.close()
                await run.process.wait()
        await self.hang_up()


class HttpDouble(CloudDouble):
    cuts_streams = False  # after each piece of output

    async def listen(self):
        @web.middleware
        async def check_key(request, handler):
            if (given := request.headers.get("Authorization")) != f"Bearer {self.key_for(request)}":
                return web.json_response({"message": f"Invalid credentials: {given}"}, status=401)
            return await handler(request)

        application = web.Application(middlewares=[check_key])
        application.add_routes(self.routes())
        self._runner = web.AppRunner(application, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return self._runner.addresses[0][1]

    async def hang_up(self):
        await self._runner.cleanup()

    def key_for(self, request):
        return KEY

    def box(self, request, *states):
        box = self.boxes[request.match_info["box"]]
        if states and box.state not in states:
            raise web.HTTPBadRequest(text=f'{{"message": "It is {box.state}"}}', content_type="application/json")
        return box

    async def events(self, request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        return response
