"""Every target, by name."""

from fuzz import edits, markup, settings, streams

TARGETS = {
    "sse": streams.SSE,
    "frames": streams.FRAMES,
    "edit": edits.EDIT,
    "patch": edits.PATCH,
    "front_matter": settings.FRONT_MATTER,
    "dotenv": settings.DOTENV,
    "splitting": markup.SPLITTING,
    "plain": markup.PLAIN,
    "telegram": markup.TELEGRAM,
    "slack": markup.SLACK,
    "html": markup.HTML,
}
