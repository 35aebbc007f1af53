"""A prompt as Converse JSON.

The user and the model speak by turns, and a reply's results come first and together in the next message. Cache points
stand after the system prompt, where the last request ended, and at the end.
"""

from msgspec import Struct

from lodger.core.codec import to_json
from lodger.core.content import ToolSpec
from lodger.core.events import Message, Reply
from lodger.core.render import Prompt
from lodger.models.bedrock.blocks import Setting, blocks_of
from lodger.models.bedrock.traits import Traits
from lodger.models.wire.dialogue import Dialogue
from lodger.models.wire.roots import plain_root
from lodger.models.wire.writing import Json

_CACHE_POINT = {"cachePoint": {"type": "default"}}
_BETWEEN = to_json({"text": "(I have the results.)"})


class _UserTurn(Struct):
    results: list[bytes] = []
    said: list[bytes] = []


def fields_for(prompt: Prompt, traits: Traits) -> Json:
    fields: Json = {}
    if prompt.system.strip():
        fields["system"] = [{"text": prompt.system}, *([_CACHE_POINT] if prompt.cache_key and traits.caches else [])]
    if prompt.tools:
        fields["toolConfig"] = {"tools": [_tool(spec) for spec in prompt.tools]}
    return fields


def encode_messages(prompt: Prompt, model: str, trusted_from: int, traits: Traits) -> list[bytes]:
    """The items of `messages`. Reasoning is included only where `model` did it, in a reply from `trusted_from` on."""
    writer = _Writer.of(prompt.messages, model, trusted_from, bool(prompt.tools), traits)
    items = list(writer.items)
    for turn, reply in writer.latest:
        items += _user_messages(_marked(turn, traits) if prompt.cache_key and traits.caches else turn, traits)
        items += [reply] if reply else []
    return items


class _Writer(Dialogue):
    """`latest` has the user's last two turns, each with any reply to it. They may yet get a cache point."""

    def __init__(self, model: str, trusted_from: int, has_tools: bool, traits: Traits) -> None:
        super().__init__()
        self.items: list[bytes] = []
        self.latest = [(_UserTurn(), b"")]
        self._documents = 0
        self._model, self._trusted_from, self._has_tools, self._traits = model, trusted_from, has_tools, traits

    def write(self, message: Message, ids: tuple[str, ...]) -> None:
        is_own = isinstance(message, Reply) and message.model == self._model and message.seq >= self._trusted_from
        blocks = blocks_of(Setting(self._traits, self._has_tools, is_own, ids, self._documents), message)
        self._documents += blocks.documents
        *settled, (turn, _) = self.latest
        if isinstance(message, Reply):
            for earlier, reply in settled:
                self.items += *_user_messages(earlier, self._traits), reply
            self.latest = [(turn, _message(b"assistant", [blocks.said])), (_UserTurn(), b"")]
        else:
            turn.results += [blocks.result] if blocks.result else []
            turn.said += [blocks.said] if blocks.said else []


def _marked(turn: _UserTurn, traits: Traits) -> _UserTurn:
    if traits.family == "nova" and turn.results:  # Nova may refuse one beside a result
        return turn
    point = to_json(_CACHE_POINT)
    return _UserTurn(turn.results, [*turn.said, point]) if turn.said else _UserTurn([*turn.results, point])


def _user_messages(turn: _UserTurn, traits: Traits) -> list[bytes]:
    if turn.results and turn.said and not traits.has_rich_results:
        return [_message(b"user", turn.results), _message(b"assistant", [_BETWEEN]), _message(b"user", turn.said)]
    return [_message(b"user", turn.results + turn.said)]


def _message(role: bytes, blocks: list[bytes]) -> bytes:
    return b'{"role":"%b","content":[%b]}' % (role, b",".join(blocks))


def _tool(spec: ToolSpec) -> Json:
    described = {"description": spec.description} if spec.description else {}
    return {"toolSpec": {"name": spec.name, **described, "inputSchema": {"json": plain_root(spec.parameters)}}}
