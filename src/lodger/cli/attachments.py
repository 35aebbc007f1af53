"""A prompt, from words, @files and piped input."""

import os
import select
import sys

from lodger.cli.console import interruptible, note
from lodger.conversation.attachments import attached, content_of
from lodger.core.content import Media
from lodger.core.paths import expanded
from lodger.runtime.inputs import tagged_stdin

_PATIENCE_SECONDS = 3


def gather_prompt(arguments: list[str], hears: bool) -> list[str | Media]:
    """`hears` says whether the agent can transcribe a recording."""
    files = [argument for argument in arguments if _names_a_file(argument)]
    words = " ".join(argument for argument in arguments if argument not in files).strip()
    with interruptible():
        parts = [words, *(attached(file[1:], hears) for file in files), _piped(bool(words), hears)]
    return [part for part in parts if part]


def _names_a_file(argument: str) -> bool:
    """A sentence that happens to start with @ is a prompt."""
    return argument.startswith("@") and (len(argument.split()) == 1 or os.path.lexists(expanded(argument[1:])))


def _piped(is_context: bool, hears: bool) -> str | Media:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not select.select([sys.stdin], [], [], _PATIENCE_SECONDS)[0]:
        note("Waiting for piped input. If there is none, run with </dev/null.")
    content = content_of(sys.stdin.buffer, "The piped input", hears)
    if isinstance(content, Media):
        return content
    return tagged_stdin(content) if is_context and content.strip() else content.strip()
