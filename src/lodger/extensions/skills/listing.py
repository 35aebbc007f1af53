"""Telling the model which skills there are, in a bounded space."""

import re
from collections.abc import Iterable

from lodger.core.text import one_line
from lodger.extensions.skills.library import BUILT_IN, View
from lodger.extensions.skills.skill import Skill

_BUDGET = 4_000  # characters, besides those of the built-in skills
_MAX_DESCRIPTION = 300
_MAX_FOUND = 10


def for_prompt(view: View, how: str) -> str | None:
    """The built-in skills lie at a long path, so that is given once."""
    offered, folder = _offered(view), f"{BUILT_IN}/"
    if not offered:
        return None
    lines = [f"Skills are instructions for a kind of task. When one fits, {how} before you begin."]
    lines += _within_budget([skill for skill in offered if not skill.file.startswith(folder)])
    if built_in := sorted(f"- {each.name}: {each.description}" for each in offered if each.file.startswith(folder)):
        lines += [f"These are at {folder}NAME/SKILL.md:", *built_in]
    return "\n".join(lines)


def for_review(view: View) -> str:
    offered = _offered(view)
    own = _within_budget([skill for skill in offered if view.is_own(skill)]) or ["None yet."]
    others = one_line(", ".join(skill.name for skill in offered if not view.is_own(skill)), _BUDGET // 2)
    return "\n".join(["Skills that you can edit:", *own, *([f"Others, which you can't: {others}"] if others else [])])


def search(view: View, query: str) -> str:
    words = set(re.findall(r"[^\W_]+", query[:1_000].casefold()))
    offered, scores = _offered(view), dict[str, float]()
    texts = {skill.name: f"{skill.name} {skill.description}".casefold() for skill in offered}
    for word in words:
        hits = [name for name, text in texts.items() if word in text]
        for name in hits:  # a rare word says more
            weight = 3 if word in name else 1
            scores[name] = scores.get(name, 0) + weight / len(hits)
    found = sorted(scores, key=scores.__getitem__, reverse=True)
    lines = [_line(view.skills[name]) for name in found[:_MAX_FOUND]]
    if len(found) > _MAX_FOUND:
        lines.append(f"{len(found) - _MAX_FOUND} more match less well.")
    return "\n".join(lines) or "No skill matches. Try other words."


def _offered(view: View) -> list[Skill]:
    """What the agent learnt, and then the newest, since those are likeliest to matter."""
    offered: Iterable[Skill] = (skill for skill in view.skills.values() if not skill.is_manual)
    return sorted(offered, key=lambda skill: (not skill.mark, -skill.stamp[0]))


def _within_budget(skills: list[Skill]) -> list[str]:
    lines, room = list[str](), _BUDGET
    for skill in skills:
        line = _line(skill)
        room -= len(line) + 1
        if room < 0:
            return [*sorted(lines), f"There are {len(skills) - len(lines):,} more: use the tool find_skills(query)."]
        lines.append(line)
    return sorted(lines)


def _line(skill: Skill) -> str:
    return f"- {skill.name}: {one_line(skill.description, _MAX_DESCRIPTION)} ({skill.file})"
