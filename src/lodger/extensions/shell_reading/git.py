"""Which uses of git lose work, reach others, or need what a sandbox hides."""

import re

from lodger.extensions.shell_reading.step import Risk
from lodger.extensions.shell_reading.words import Words

_GLOBAL = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_VALUED = ("--message", "-b", "-B", "-e", "--exclude", "-s", "--source", "-o", "--push-option", "--file")
_INERT = ("add", "branch", "checkout", "commit", "diff", "fetch", "log", "pull", "remote", "status", "switch", "tag")
_LOOKS_LIKE_PATH = re.compile(r"\.[a-z]{1,4}$|/$")
_DISCARDS = Risk("It discards changes that are not committed.")
_FORGETS = Risk("It deletes work that git could otherwise bring back.", "always")


class Git:
    def __init__(self, words: list[str]) -> None:
        rest = Words(words, _GLOBAL).rest or ["help"]
        self._has_options = words[1:] != rest
        self._command = Words(rest, _VALUED)
        self._verb = next(iter(self._command.operands), "")
        self.spellings = [["git", *rest]]
        if self._command.program == "push" and self._is_forced():  # so that a rule needs only one of the ways to say it
            self.spellings += [["git", "push", option, *self._command.operands] for option in ("--force", "-f")]
        self.is_inert = not self._has_options and self._command.program in _INERT
        self.only_looks = not self._has_options and self._command.program in ("status", "diff", "log", "show")

    def needs_outside(self) -> bool:
        command = self._command
        match command.program:
            case "push":
                return True
            case "config":
                return self._sets_config()
            case "remote":
                return self._verb in ("add", "remove", "rm", "rename", "set-url")
            case "worktree":
                return self._verb in ("remove", "prune", "move")
        return command.program == "branch" and command.has("-u", "--set-upstream-to", "-m", "-M")

    def risk(self) -> Risk | None:
        command = self._command
        has, verb = command.has, self._verb
        match command.program:
            case "push":
                rewrites = self._is_forced() or has("-d", "--delete", "--mirror", "--prune")
                return Risk("It overwrites history that others may have." if rewrites else "It publishes commits.")
            case "clean" if not has("-n", "--dry-run"):
                if has("-x", "-X"):
                    return Risk("It deletes ignored files, of which no checkpoint has a copy.", "always")
                return Risk("It deletes files that git does not track.")
            case "reset" if has("--hard"):
                return _DISCARDS
            case "checkout" | "switch" if has("-f", "--force", "--discard-changes") or {"--", "."} & set(command.all):
                return _DISCARDS
            case "restore" if has("-W", "--worktree") or not has("-S", "--staged"):
                return _DISCARDS
            case "branch" if has("-D") or (has("-d", "--delete") and has("-f", "--force")):
                return Risk("It deletes a branch that may not be merged.")
            case "checkout" if any(map(_LOOKS_LIKE_PATH.search, command.operands)):
                return _DISCARDS
            case "worktree" if verb == "remove" and has("-f", "--force"):
                return _DISCARDS
            case "config" if self._sets_config() and has("--global", "--system"):
                return Risk("It changes git's settings for every project.")
        return _FORGETS if self._forgets() else None

    def _forgets(self) -> bool:
        name, has = self._command.program, self._command.has
        return (
            name in ("filter-branch", "filter-repo", "prune")
            or (name in ("stash", "reflog") and self._verb in ("drop", "clear", "expire", "delete"))
            or (name == "gc" and has("--prune"))
            or (name == "update-ref" and has("-d"))
        )

    def _is_forced(self) -> bool:
        is_marked = any(each.startswith("+") for each in self._command.operands)
        return is_marked or self._command.has("-f", "--force", "--force-with-lease")

    def _sets_config(self) -> bool:
        reads = self._verb in ("get", "list") or any(name.startswith("--get") for name, _ in self._command.options)
        return not reads and (len(self._command.operands) > 1 or self._command.has("--unset", "--unset-all"))
