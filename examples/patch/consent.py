"""A person's yes or no to one commit, kept in a session that is named for that commit."""

from dataclasses import dataclass

from lodger import Agent, Answered, Ask, Asked, Call, Context
from lodger.models import Price, Prompt
from lodger.stores import Store
from lodger.testing import ScriptedModel

PREFIX = "patch-review-"


def push(commit: str) -> str:
    """Stands for the push, which the run makes once it finds the approval in the log."""
    return f"{commit} may be pushed."


@dataclass
class Reviewer:
    question: str

    def gate(self, context: Context, call: Call) -> Ask:
        return Ask(self.question, firm=True)


async def consent(store: Store, commit: str, title: str, diff: str) -> bool | None:
    """Asks once, however often it is called. None while there is no answer. No real model takes part."""
    call = Call("push", {"commit": commit})

    def script(prompt: Prompt) -> Call | str:
        return call if len(prompt.messages) == 1 else "Recorded."

    model = ScriptedModel(then=script, name="patch", price=Price(0, 0))
    async with Agent(model, tools=[push], extensions=[Reviewer(f"{title}\n\n{diff}")], store=store) as agent:
        session = agent.session(PREFIX + commit)
        await session.steer(title, key="ask")
        if (await session.resume()).status == "paused":
            return None
        events = await session.events()
    ours = {each.id for each in events if isinstance(each, Asked) and each.call.arguments == call.arguments}
    answers = [each for each in events if isinstance(each, Answered) and each.id in ours]
    return any(each.verdict == "approve" and each.arguments is None for each in answers)  # an edited call is a no
