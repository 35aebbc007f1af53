"""Our failures as the protocol's. An editor shows an error's message, so that is where the cause goes."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from acp import RequestError

from lodger.core.errors import UsageError, describe

P = ParamSpec("P")
T = TypeVar("T")
_INVALID_PARAMS, _INTERNAL, _NOT_FOUND = -32602, -32603, -32002


class NoSuchSession(UsageError):
    """It has a code of its own, on which a client may start a new one."""


def explained(method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    @wraps(method)
    async def explaining(*arguments: P.args, **named: P.kwargs) -> T:
        try:
            return await method(*arguments, **named)
        except NoSuchSession as error:
            raise RequestError(_NOT_FOUND, str(error)) from error
        except Exception as error:  # an extension may raise anything
            code = _INVALID_PARAMS if isinstance(error, UsageError) else _INTERNAL
            raise RequestError(code, describe(error)) from error

    return explaining
