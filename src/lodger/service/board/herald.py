"""Telling the owner of tasks that need them."""

from lodger.conversation.lookup import handle
from lodger.core.text import clip
from lodger.extensions.board.cards import Cards
from lodger.extensions.board.worker import NEWS, News
from lodger.runtime.ids import new_id
from lodger.service.asking import worded
from lodger.service.channels.channel import Button
from lodger.service.config import Config
from lodger.service.lanes import Lanes
from lodger.service.logs import log
from lodger.service.markdown import escaped
from lodger.service.outbox import Outbox
from lodger.service.owners_chat import OwnersChat


class Herald:
    def __init__(self, config: Config, outbox: Outbox) -> None:
        self.lanes = Lanes(config.store, NEWS, News, self._tell)
        self._config = config
        self._chat = OwnersChat(config, outbox)

    async def _tell(self, news: News, _: bool) -> None:
        """Unless it is out of date, as it may be if no service was running."""
        task = await Cards(self._config.store).find(news.task)
        if not task or task.round != news.round:
            return
        id, name = task.id, f"Task {task.id}, {escaped(task.title)},"
        if news.asked:
            if news.asked.id in [each.id for each in await handle(self._config.profile, task.session).pending()]:
                text, buttons = worded(news.asked)
                await self._chat.tell(f"asked/{news.asked.id}", f"{name} asks. {text}", buttons)
        elif task.status == "running" and not task.is_waiting:  # its worker has yet to put it down
            await self.lanes.add(id, new_id(), news, delay=2)
        elif task.status in ("blocked", "review"):
            log.warning("task waits", task=id, status=task.status)
            if task.status == "blocked":
                what, ways = f"is blocked. {escaped(clip(task.note, 1_000))}", [("Try again", "todo")]
            else:
                what, ways = "is ready for review.", [("Accept", "done"), ("Send back", "todo")]
            buttons = tuple(Button(label, f"/board move {id} {column}") for label, column in ways)
            hints = ", ".join(f"`{command}`" for command in (f"/board {id}", *(each.command for each in buttons)))
            await self._chat.tell(f"board/{task.session}/{task.round}", f"{name} {what}\n\n{hints}", buttons)
