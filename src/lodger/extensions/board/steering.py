"""Reaching a task's session from any process, through its inbox."""

from lodger.core.events import Answered, Cancel, Input, Letter
from lodger.extensions.board.cards import Cards
from lodger.extensions.board.task import Task
from lodger.runtime.answers import relay_answer, unanswered
from lodger.runtime.ids import new_id
from lodger.stores.store import Store


async def stop(store: Store, task: Task) -> None:
    """What it was asking is denied, so that nobody is asked any longer."""
    info = await store.log.info(task.session)
    if info and info.status in ("running", "paused"):
        for asked in await unanswered(store.log, info.id, await store.log.load(info.id)):
            await relay_answer(store.log, info.id, Answered(asked.id, "deny", "The task was moved."))
        await store.log.post(info.id, Letter(new_id(), Cancel()))


async def pass_on_comments(store: Store, task: Task) -> None:
    """Each once, however often this is called. A session that has not begun gets them from its worker."""
    if await store.log.info(task.session):
        for number, comment in enumerate(await Cards(store).comments(task.id)):
            if comment.author != task.session:
                text = f"[A comment on task {task.id}, by {comment.author}:]\n{comment.text}"
                said = Input.of(text, delivery="quiet", author=comment.author, outside=task.is_outside)
                await store.log.post(task.session, Letter(f"comment/{number}", said))
