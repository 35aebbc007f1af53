"""`lodger import`, and looking at what it did."""

import json
import tomllib

from support.chat_server import say


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


class Move:
    def __init__(self, lodger, program, source):
        self.lodger, self.program, self.source = lodger, program, source
        self._ours = (lodger.home / "config.toml").read_text(), (lodger.home / ".env").read_text()
        for name in ("config.toml", ".env"):
            (lodger.home / name).unlink()

    def __call__(self, *flags, status=0):
        """The main profile's outcomes, by their ids. The source must not change."""
        before = snapshot(self.source)
        ran = self.lodger("import", self.program, str(self.source), "--json", *flags, status=status)
        assert snapshot(self.source) == before
        self.outcomes = json.loads(ran.stdout)
        return {each["id"]: each for each in reversed(self.outcomes)}

    def with_our_settings(self):
        for name, text in zip(("config.toml", ".env"), self._ours, strict=True):
            (self.lodger.home / name).write_text(text)
        return self

    @property
    def settings(self):
        return tomllib.loads(self.read("config.toml"))

    def read(self, name):
        return (self.lodger.home / name).read_text()

    def sessions(self):
        return {each["title"]: each for each in self.lodger.json("sessions", "list")}

    def found(self, words):
        return [each["id"] for each in self.lodger.json("sessions", "search", words)]

    def go_on(self, session, *flags):
        """What the model is sent. The server refuses a request that OpenAI's types would."""
        self.with_our_settings().lodger.will(say("Going on."))
        assert self.lodger("-r", session, *flags, "-p", "And now?").stdout == "Going on.\n"
        return json.dumps(self.lodger.server.requests[-1]["messages"][1:])
