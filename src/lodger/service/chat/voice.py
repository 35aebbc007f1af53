"""Replies as voice notes. They follow the text, which is sent in any case."""

from typing import get_args

from lodger.core.errors import LodgerError, UsageError
from lodger.core.events import Input, Reply
from lodger.extensions.voice.formats import is_recording
from lodger.profile.reach.media import Replies
from lodger.runtime.commands import Choice, Choose, Command, Invocation
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.service.channels.channel import Attachment
from lodger.service.config import Config
from lodger.service.outbox import Outbox
from lodger.service.seats import Address, Seat

_CHOICES = "service.voice"
_WAS_SPOKEN = "chat.spoken"
_MEANINGS = {"never": "Never", "spoken": "When you speak to me", "always": "Always"}
_MUTE = "I have no voice. My owner can give me one with `speak` under `[voice]` in the settings."


class VoiceReplies(Extension):
    """The choice belongs to the place and whoever shares a session there, so it outlasts that session."""

    for_subagents = False

    def __init__(self, config: Config, outbox: Outbox, seat: Seat, address: Address) -> None:
        self._config = config
        self._outbox = outbox
        self._seat = seat
        self._address = address
        self._key = f"{address}\n{seat.scope}\n{seat.role}"
        self.commands = [Command(self._voice, usage=f"[{'|'.join(get_args(Replies))}]")]

    async def on_input(self, context: Context, said: Input) -> None:
        """It comes before `Voice`, so a recording is still one."""
        is_spoken = any(map(is_recording, said.parts))
        if said.delivery != "quiet" and not said.automatic and is_spoken != context.state.saved.get(_WAS_SPOKEN, False):
            await context.save(_WAS_SPOKEN, is_spoken)

    async def on_stop(self, context: Context) -> None:
        if not self._can_speak:
            return
        choice = await self._choice()
        if choice == "always" or (choice == "spoken" and context.state.saved.get(_WAS_SPOKEN)):
            await self._say(context)

    @property
    def _can_speak(self) -> bool:
        """Mail would bring it as a second message, and a job's result or a relayed one answers nobody."""
        channel = self._config.channels.get(self._address.channel)
        is_chat = channel and not (channel.is_slow or self._seat.job) and channel.name == self._seat.channel
        return bool(is_chat and self._config.settings.voice.speak)

    async def _say(self, context: Context) -> None:
        from lodger.extensions.reporting import report
        from lodger.extensions.voice import Voice
        from lodger.service.chat.aloud import aloud

        voice = context.find(Voice)
        reply = next((each for each in reversed(context.state.messages) if isinstance(each, Reply)), None)
        if not (voice and reply and (text := aloud(context.state.turn.output))):
            return
        try:
            file = Attachment("reply.ogg", "audio/ogg", await voice.speak(text, context=context), is_voice=True)
        except LodgerError as error:
            await report(context, "I could not say that aloud.", error)
        else:
            await self._outbox.post_file(self._address, f"{context.session_id}/{reply.seq}/voice", file)

    async def _choice(self) -> str:
        record = await self._config.store.records.get(_CHOICES, self._key)
        return str(record.value if record else self._config.settings.voice.replies)

    async def _voice(self, invocation: Invocation) -> Choose | str:
        """Choose when replies also come as voice notes."""
        if not self._config.settings.voice.speak:
            return _MUTE
        if not self._can_speak:
            raise UsageError("Replies here are only ever written.")
        if not (wanted := invocation.text.strip().lower()):
            now = await self._choice()
            choices = [Choice(label, f"/voice {each}", current=each == now) for each, label in _MEANINGS.items()]
            return Choose("When should I reply with a voice note too?", choices)
        if wanted not in _MEANINGS:
            raise UsageError("Write /voice never, /voice spoken or /voice always.")
        await self._config.store.records.put(_CHOICES, self._key, wanted)
        return f"Voice replies: {_MEANINGS[wanted].lower()}."
