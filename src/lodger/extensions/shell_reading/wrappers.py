"""Programs that run another: what is judged is the one that they run."""

import re

from lodger.extensions.shell_reading.words import UNKNOWN, Words

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish")
# For each: the options that take a value, and how many operands stand before the command.
_WRAPPERS = {
    "env": ("-u --unset -C --chdir", 0),
    "sudo": ("-u --user -g --group -h --host -p --prompt -C -D -R -T -U", 0),
    "doas": ("-u -C", 0),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n", 0),
    "timeout": ("-s --signal -k --kill-after", 1),
    "time": ("-f --format -o --output", 0),
    "stdbuf": ("-i -o -e", 0),
    "exec": ("-a", 0),
    "strace": ("-e -o -p -s", 0),
    "flock": ("-w -E", 1),
    "taskset": ("", 1),
    "chroot": ("", 1),
    "xargs": ("-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter --arg-file", 0),
    "parallel": ("-j -n --jobs", 0),
    "npx": ("-p --package", 0),
    "uvx": ("--from --with --python -p", 0),
    "uv run": ("--with --python -p --project --directory --extra --group --package --env-file", 1),
    "conda run": ("-n --name -p --prefix", 1),
    **dict.fromkeys(
        ("poetry run", "pipenv run", "pdm run", "pipx run", "bundle exec", "pnpm exec", "npm exec"), ("", 1)
    ),
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "busybox", "coproc", "pkexec", "caffeinate"), ("", 0)),
}


def unwrapped(words: list[str]) -> list[str]:
    """The command that `words` runs, or nothing if it is no wrapper."""
    command = Words(words)
    if re.fullmatch(r"python[\d.]*", command.program) and words[1:2] == ["-m"]:
        return words[2:]
    wrapper = _WRAPPERS.get(command.program) or _WRAPPERS.get(" ".join([command.program, *words[1:2]]))
    if not wrapper or (command.program == "command" and words[1:2] in (["-v"], ["-V"])):
        return []
    valued, inner = wrapper[0].split(), words
    for _ in range(wrapper[1] + 1):
        inner = Words(inner, valued).rest if inner else []
    while inner and re.match(r"\w+=|-$", inner[0]):
        inner = inner[1:]
    return [*inner, UNKNOWN] if inner and command.program in ("xargs", "parallel") else inner


def script_in(words: list[str]) -> str | None:
    """The shell script that is among the arguments."""
    command = Words(words, ("-o", "-O", "--rcfile", "--init-file"))
    match command.program:
        case "eval":
            return " ".join(command.arguments)
        case "watch":
            return " ".join(Words(words, ("-n", "--interval")).rest)
        case "trap":
            return command.operands[0] if len(command.operands) > 1 else None
        case "alias":
            return "\n".join(each.partition("=")[2] for each in command.operands)
        case "env" if words[1:2] in (["-S"], ["--split-string"]):
            return " ".join(words[2:])
        case "su" | "runuser" | "script" | "flock":
            return next(iter(Words(words, ("-c", "--command")).values("-c", "--command")), None)
        case program if program in SHELLS and Words(words[: len(words) - len(command.rest)]).has("-c"):
            return next(iter(command.operands), "")
    return None


def program_source(words: list[str]) -> str | None:
    """Where a shell or an interpreter gets its program: a file, the text itself, or "-" for its input."""
    command = Words(words, ("-o", "-O", "-W", "-X"))
    if not re.fullmatch(rf"{'|'.join(SHELLS)}|source|\.|python[\d.]*|node|perl|ruby|php", command.program):
        return None
    is_input = not command.rest or command.rest[0] == "/dev/stdin" or (command.program in SHELLS and words[1] == "-s")
    return "-" if is_input else command.rest[0]
