"""Several machines, each of which is a home of its own here, with real processes on one database."""

import json
import signal
import threading

import httpx2
from support.command import Lodger
from support.served import TOKEN, until


class Process:
    def __init__(self, machine, *arguments):
        self.popen, self.lines = machine.start(*arguments), []
        self._reader = threading.Thread(target=lambda: self.lines.extend(self.popen.stderr), daemon=True)
        self._reader.start()

    @property
    def log(self):
        return b"".join(self.lines).decode()

    def logged(self, event):
        entries = (json.loads(line) for line in list(self.lines) if line.startswith(b"{") and line.endswith(b"\n"))
        return [entry for entry in entries if entry["event"] == event]

    def ready(self, event="working"):
        until(lambda: self.logged(event) or self.popen.poll() is not None)
        assert self.popen.poll() is None, self.log
        return self

    def send(self, number):
        self.popen.send_signal(number)

    def end(self, how=signal.SIGKILL):
        self.send(how)
        self.popen.wait(60)
        self._reader.join(60)
        with self.popen:
            return self.popen.returncode


class Api(httpx2.Client):
    def read(self, path):
        return self.get(path).raise_for_status().json()

    def create(self, path, **body):
        return self.post(path, json=body).raise_for_status().json()

    def session(self, **body):
        """Its path."""
        return f"/api/sessions/{self.create('/api/sessions', **body)['id']}"

    def say(self, session, text, wait=True, **more):
        return self.create(f"{session}/messages", text=text, wait=wait, **more)


class Cluster:
    def __init__(self, url, lodger):
        self.url, self.model, self._first = url, lodger.server, lodger
        self.top, self.tables, self.secrets, self.files = "", "[learning]\nreviews = false\n", "", {}
        self.processes, self._machines, self._clients = [], {}, []

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for client in self._clients:
            client.close()
        for process in self.processes:
            process.end()
            print(*(line for line in process.log.splitlines() if "turn ended" not in line), sep="\n")
        assert failure or not any("Traceback" in process.log for process in self.processes)

    def machine(self, name):
        """`lodger`, as it is run there."""
        if name not in self._machines:
            (home := self._first.home / name).mkdir()
            (project := self._first.project / name).mkdir()
            self._machines[name] = machine = _Machine(home, project, self.model)
            top = f'store = "{self.url}?application_name={name}"\n{self.top}\n'
            (home / "config.toml").write_text(top + (home / "config.toml").read_text() + self.tables)
            with (home / ".env").open("a") as secrets:
                secrets.write(f"LODGER_MACHINE={name}\nLODGER_TOKEN={TOKEN}\n{self.secrets}")
            for path, text in self.files.items():
                (home / path).parent.mkdir(exist_ok=True)
                (home / path).write_text(text)
            return machine
        return self._machines[name]

    def start(self, name, *arguments):
        self.processes.append(process := Process(self.machine(name), *arguments))
        return process

    def worker(self, name):
        return self.start(name, "worker").ready()

    def api(self, name):
        (listening,) = self.start(name, "serve", "--api-only", "--port", "0").ready("listening").logged("listening")
        headers = {"authorization": f"Bearer {TOKEN}"}
        self._clients.append(Api(base_url=listening["url"], headers=headers, timeout=90, trust_env=False, verify=False))
        return self._clients[-1]


class _Machine(Lodger):
    def start(self, *arguments, env=None, **options):
        return super().start(*arguments, env={"LODGER_HOME": str(self.home)} | (env or {}), **options)
