"""A real PostgreSQL on loopback, in a scratch folder."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from itertools import count
from pathlib import Path

import psycopg
from support.daemons import LOOPBACK, free_port


def programs():
    """The folder that has the server, if any does. Debian keeps it off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(each).resolve().parent for each in found if each), None)


class Postgres:
    def __init__(self, *settings):
        self.port, self._settings, self._numbers = free_port(), settings, count()
        self._user = {"user": "nobody", "group": pwd.getpwnam("nobody").pw_gid} if os.getuid() == 0 else {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="lodger-postgres-"))
        if self._user:  # it refuses to run as root
            shutil.chown(self.folder, **self._user)
        command = [
            programs() / "initdb",
            "-D",
            "data",
            "-U",
            "lodger",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self._user)
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def start(self):
        settings = f"listen_addresses={LOOPBACK}", f"port={self.port}", "unix_socket_directories=", *self._settings
        command = [programs() / "postgres", "-D", "data", *(f"--{each}" for each in settings)]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self._user)
        deadline = time.monotonic() + 60
        while True:
            try:
                psycopg.connect(self.url()).close()
                return self
            except psycopg.OperationalError:
                assert self.process.poll() is None and time.monotonic() < deadline, (self.folder / "log").read_text()
                time.sleep(0.05)

    def stop(self, how=signal.SIGINT):
        """With SIGQUIT it ends as in a crash."""
        self.process.send_signal(how)
        self.process.wait(60)

    def url(self, database="postgres"):
        return f"postgresql://lodger@{LOOPBACK}:{self.port}/{database}"

    def new_database(self, options=""):
        """Its URL."""
        sql(self.url(), f"CREATE DATABASE test_{(number := next(self._numbers))} {options}")
        return self.url(f"test_{number}")


def sql(url, statement):
    with psycopg.connect(url, autocommit=True, options="-c search_path=lodger") as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None
