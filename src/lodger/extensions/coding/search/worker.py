"""A script that matches lines. Each request and each answer is a line of JSON. It needs only the standard library."""

import json
import re
import signal
import sys
from itertools import islice

_LINE_CHARACTERS = 300


def _around(line: str, position: int) -> str:
    start = max(0, min(position - _LINE_CHARACTERS // 3, len(line) - _LINE_CHARACTERS))
    end = start + _LINE_CHARACTERS
    return ("…" if start > 0 else "") + line[start:end] + ("…" if end < len(line) else "")


def _answer(value: object) -> None:
    sys.stdout.write(json.dumps(value) + "\n")
    sys.stdout.flush()


def _serve() -> None:
    pattern, ignore_case, seconds = json.loads(input())
    signal.alarm(seconds)  # so that it ends even if Lodger is killed
    try:
        search = re.compile(pattern, re.IGNORECASE if ignore_case else 0).search
    except (re.error, OverflowError, RecursionError) as error:
        _answer(str(error))
        return
    _answer("")
    for request in sys.stdin:
        text, most = json.loads(request)
        lines = enumerate(text.removesuffix("\n").split("\n"), 1)
        found = ((number, _around(line, match.start())) for number, line in lines if (match := search(line)))
        _answer(list(islice(found, most)))


if __name__ == "__main__":
    _serve()
