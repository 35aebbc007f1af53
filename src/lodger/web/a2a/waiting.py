"""What a task waits for, in A2A's terms."""

from a2a.types import TaskState

from lodger.conversation.wording import in_full, options_of
from lodger.core.events import Asked
from lodger.service.asking import may_approve
from lodger.web.callers import Caller


def may_be_approved(caller: Caller, asked: Asked) -> bool:
    """A model may be writing the caller's messages, so what is firmly for a person is not given by one."""
    return not asked.firm and may_approve(caller.role, asked)


def state_for(caller: Caller, asked: Asked) -> TaskState:
    is_callers = asked.kind == "question" or may_be_approved(caller, asked)
    return TaskState.TASK_STATE_INPUT_REQUIRED if is_callers else TaskState.TASK_STATE_AUTH_REQUIRED


def worded(caller: Caller, asked: Asked) -> str:
    """The call comes last and whole, so a reader who cuts it short still knows how to refuse."""
    if asked.kind == "question":
        return "\n".join([asked.reason, *(f"- {each}" for each in options_of(asked))])
    if may_be_approved(caller, asked):
        how = f'Reply "approve {asked.id}" or "deny {asked.id} REASON".'
    else:
        how = f'A person must give the approval {asked.id}. To do without, reply "deny {asked.id} REASON".'
    return f"{asked.reason} {how}\n\n{in_full(asked.call)}"
