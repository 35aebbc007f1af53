"""Putting plain text into Markdown, so that it is shown as it is."""

import re


def escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>#~|&]", r"\\\g<0>", text)


def with_sign(text: str, sign: str) -> str:
    """Puts the sign in place of the slash of each command, but leaves blocks of code alone."""
    return re.sub(
        r"(?ms)^(`{3,})$.*?^\1$|(?<![^\s`])/(?=[a-z]+(?![\w/.-]))", lambda found: found[0] if found[1] else sign, text
    )
