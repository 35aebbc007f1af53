"""What 1,000 installed skills add to the time from launch to the first request: `python bench/skills.py`."""

import sys
import tempfile
from pathlib import Path
from statistics import median

from harnesses import install, lodger
from launches import turn
from standin import StandIn

SKILLS, STARTS = 1_000, 21
TARGET = 0.15
_TEXT = """\
---
name: skill-{n}
description: Handles the task numbered {n}. Use it when the user asks for that, or for a check or a repair of it.
license: MIT
---
"""


def add_skills(folder: Path) -> None:
    for n in range(SKILLS):
        (folder / f"skill-{n}").mkdir(parents=True)
        (folder / f"skill-{n}/SKILL.md").write_text(_TEXT.format(n=n) + "A step of about forty characters, so.\n" * 100)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, StandIn() as model:
        homes = [install(lodger, Path(scratch, name), model.url) for name in ("few", "many")]
        add_skills(Path(scratch, "many/home/skills"))
        first = [turn(each, model)[0] for each in homes]  # which makes the home's files, and the cache
        pairs = [[turn(each, model)[0] for each in homes] for _ in range(STARTS)]  # by turns, so that noise hits both
    few, many = map(median, zip(*pairs, strict=True))
    added = median(with_many / with_few - 1 for with_few, with_many in pairs)
    print(f"{'':24}{'first':>8}{'later':>8}")
    print(f"{'built-in skills, ms':24}{first[0]:8.0f}{few:8.0f}")
    print(f"{f'and {SKILLS:,} more, ms':24}{first[1]:8.0f}{many:8.0f}")
    print(f"added: {added:.1%}{'  over target' * (added > TARGET)}")
    sys.exit(added > TARGET)


if __name__ == "__main__":
    main()
