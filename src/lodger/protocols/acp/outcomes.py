"""What the editor is told of a command's outcome, and of a turn's."""

from acp import schema

from lodger.conversation.conversation import Conversation
from lodger.conversation.wording import failed
from lodger.core.errors import LodgerError
from lodger.core.state import State
from lodger.runtime.commands import Configure, Draft, Outcome, Quit, Switch
from lodger.service.chat.outcomes import drawn
from lodger.service.markdown import escaped


def worded(outcome: Outcome, conversation: Conversation) -> str:
    """As Markdown. An editor's panel is as narrow as a chat, so most outcomes look as they do there."""
    match outcome:
        case Switch(id, draft, news):
            words = [escaped(news), _whereabouts(id, conversation), worded(Draft(draft), conversation) if draft else ""]
            return "\n\n".join(filter(None, words))
        case Configure(reload=True):
            return "\n\n".join(["Reloaded.", *map(escaped, conversation.profile.warnings)])
        case Configure():
            thinking = f", with thinking {conversation.thinking}" if conversation.thinking else ""
            return f"The model is {escaped(conversation.agent.model.name)}{thinking}."
        case Quit():
            return "Close this session in your editor to leave it."
    return drawn(outcome, has_buttons=False)[0]


def stop_reason(state: State) -> schema.StopReason:
    """The protocol has no reason for a turn that failed, so that is an error."""
    match state.turn.status:
        case "failed":
            raise LodgerError(failed(state.turn.reason))
        case "cancelled":
            return "cancelled"
        case "paused":
            return "max_turn_requests"
    return "max_tokens" if state.turn.cut_replies else "end_turn"


def _whereabouts(id: str | None, conversation: Conversation) -> str:
    if id == conversation.session.id:
        return "The conversation goes on from another point. Open the session again to see it as the model does."
    return f"Open the session {escaped(id)} in your editor to go on there." if id else "Start a session in your editor."
