"""The script that lives inside a sandbox and starts its commands. Its stdin is a socket to Lodger.

It greets with descriptors of the files that its arguments name. Then each request is a byte, with descriptors,
the first of which is a line of its own:

    4, 6    Send back a new socket of this IP version. It belongs to the sandbox's network wherever it is used.
    r       Run what the line says, on this stdin and output. Say "started" or "error N", then "exit N", and
            hang up once all that the command started has ended. A byte on the line is a signal for them.

When a line or stdin closes, whatever it stood for is killed. Commands could subvert this process, so it has no
right that they lack, and Lodger takes what it says only as news.
"""

import importlib
import marshal
import os
import select
import signal
import socket
import sys
from contextlib import suppress

_STRAGGLER_SECONDS = 0.05
sys.path.append(os.path.dirname(os.path.dirname(__file__)))  # noqa: PTH120
family = importlib.import_module("process_family")


class Spawner:
    def __init__(self) -> None:
        self._control = socket.socket(fileno=0)
        self._lines: dict[int, socket.socket] = {}  # by the command's process id
        self._exited: set[int] = set()
        self._alarm, self._bell = socket.socketpair()

    def serve(self, files: list[str]) -> None:
        self._bell.setblocking(False)
        signal.set_wakeup_fd(self._bell.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # as process 1, it is deaf to signals that it has no handler for
        descriptors = [os.open(file if os.access(file, os.R_OK) else os.devnull, os.O_RDONLY) for file in files]
        socket.send_fds(self._control, [b"!"], descriptors)
        try:
            while self._attend():
                self._collect()
        finally:
            for leader in self._lines:
                family.kill(leader)

    def _attend(self) -> bool:
        watched = [self._control, self._alarm, *self._lines.values()]
        ready = select.select(watched, [], [], _STRAGGLER_SECONDS if self._exited else None)[0]
        if self._alarm in ready:
            self._alarm.recv(4096)
        for leader, line in [(leader, line) for leader, line in self._lines.items() if line in ready]:
            self._signal(leader, line)
        return self._control not in ready or self._take_request()

    def _take_request(self) -> bool:
        request, descriptors, *_ = socket.recv_fds(self._control, 1, 3)
        if not request:
            return False
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        line = socket.socket(fileno=descriptors[0])
        try:
            if request == b"r":
                self._run(line, *descriptors[1:])
            else:
                with line, socket.socket(socket.AF_INET if request == b"4" else socket.AF_INET6) as made:
                    socket.send_fds(line, [b"!"], [made.fileno()])
        except (OSError, EOFError, ValueError) as error:
            _say(line, f"error {getattr(error, 'errno', 0) or 0}")
            line.close()
        for descriptor in descriptors[1:]:
            os.close(descriptor)
        return True

    def _run(self, line: socket.socket, stdin: int, output: int) -> None:
        with line.makefile("rb") as stream:
            arguments, folder, variables = marshal.load(stream)
        streams = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate((stdin, output, output))]
        os.chdir(folder)
        ignored = (signal.SIGPIPE, signal.SIGXFSZ)
        leader = os.posix_spawn(
            arguments[0], arguments, variables, file_actions=streams, setsid=True, setsigdef=ignored
        )
        self._lines[leader] = line
        _say(line, "started")

    def _signal(self, leader: int, line: socket.socket) -> None:
        number = b""
        with suppress(OSError):
            number = line.recv(1)
        if number == bytes([signal.SIGTERM]):
            family.send(leader, signal.SIGTERM)
            return
        family.kill(leader)
        if not number:
            self._forget(leader)

    def _collect(self) -> None:
        statuses = {}
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
        self._exited |= statuses.keys() & self._lines.keys()
        for leader in list(self._exited):
            is_alone = not family.members(leader)
            if (status := statuses.get(leader)) is not None:
                news = f"exit {status if status >= 0 else 128 - status}"
                _say(self._lines[leader], f"{news} alone" if is_alone else news)
            if is_alone:
                self._forget(leader)

    def _forget(self, leader: int) -> None:
        self._exited.discard(leader)
        self._lines.pop(leader).close()


def _say(line: socket.socket, news: str) -> None:
    with suppress(OSError):
        line.sendall(f"{news}\n".encode())


if __name__ == "__main__":
    Spawner().serve(sys.argv[1:])
