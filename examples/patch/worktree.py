"""Two clones for an issue: the model's, and ours. Only a patch crosses over, so our git never reads the model's."""

import os
import subprocess
from base64 import b64encode
from pathlib import Path
from tempfile import TemporaryDirectory

from lodger import LodgerError

PATCH_FILE = ".git/fix.patch"
# For the sandbox. It also deletes ignored files, so that the tests see only what would be pushed.
EXPORT = f"git add -A && git clean -xdfq && git diff-index --cached --binary origin/HEAD > {PATCH_FILE}"
MAX_BYTES = 200_000  # of a change: a person has to read it


class Worktree:
    def __init__(self, place: Path, url: str, token: str) -> None:
        self.place, self.folder, self._ours, self._url = place, place / "clones/work", place / "clones/ours.git", url
        login = b64encode(f"x-access-token:{token}".encode()).decode()
        settings = {
            "user.name": "Patch",
            "user.email": "patch@localhost",
            f"http.{url}.extraHeader": f"Authorization: Basic {login}",  # here, as arguments and files can be read
        }
        self._variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        self._variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_TERMINAL_PROMPT": "0"}
        self._variables["GIT_CONFIG_COUNT"] = str(len(settings))
        for number, (key, value) in enumerate(settings.items()):
            self._variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}

    def create(self) -> None:
        """The clones appear in one rename, so a kill can't leave half of them."""
        if not self.folder.exists():
            self.place.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=self.place) as draft:
                self._git("clone", "--bare", "--single-branch", "--", self._url, f"{draft}/ours.git")
                self._git("clone", "--no-hardlinks", f"{draft}/ours.git", f"{draft}/work")
                Path(draft).rename(self.folder.parent)

    def commit(self, patch: bytes, message: str) -> str:
        """It moves no branch and has an index of its own, so a kill leaves no lock behind."""
        with TemporaryDirectory(dir=self.place) as scratch:
            index = f"{scratch}/index"
            self._git("read-tree", "HEAD", GIT_INDEX_FILE=index)
            self._git("apply", "--cached", given=patch, GIT_INDEX_FILE=index)
            tree = self._git("write-tree", GIT_INDEX_FILE=index)
        return self._git("commit-tree", "-p", "HEAD", tree, given=message.replace("\0", "").encode(errors="replace"))

    def show(self, commit: str) -> str:
        """With --text, a file can't hide its lines by passing for binary."""
        shown = self._git("show", "--format=%B", "--stat", "--patch", "--text", commit)
        if len(shown) > MAX_BYTES:
            raise LodgerError(f"The change is over {MAX_BYTES:,} characters, which is too much to review.")
        return shown

    def message(self, commit: str) -> str:
        return self._git("show", "--format=%B", "--no-patch", commit)

    def push(self, commit: str, branch: str) -> None:
        """Pushing the same commit again changes nothing, and another's work is never overwritten."""
        self._git("push", "--", self._url, f"{commit}:refs/heads/{branch}")

    def _git(self, *arguments: str, given: bytes = b"", **variables: str) -> str:
        command, env = ["git", f"--git-dir={self._ours}", *arguments], self._variables | variables
        try:
            done = subprocess.run(command, input=given, env=env, cwd=self.place, capture_output=True, timeout=600)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise LodgerError(f"git {arguments[0]} failed: {error}") from error
        if done.returncode:
            raise LodgerError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()[-500:]}")
        return done.stdout.decode(errors="replace").removesuffix("\n")
