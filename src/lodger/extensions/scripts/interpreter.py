"""Monty, in a process of its own, as something that stops at each call of a function that it does not know.

Its blocking interface is used from a thread, since the async one can abort Python if that exits soon afterwards.
"""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

import pydantic_monty as monty

from lodger.extensions.scripts import Limits
from lodger.runtime.threads import in_thread

T = TypeVar("T")
Outcome = monty.ExternalSettledResult
OnCall = Callable[[str, tuple[Any, ...], dict[str, Any]], Awaitable[Outcome]]
_MAX_STOPS = 100_000  # sleeps and unknown names count too


async def interpret(
    code: str, limits: Limits, moment: float, on_call: OnCall, on_print: Callable[[str, str], None]
) -> None:
    """The clock stands at `moment`, which also seeds the random numbers. An error of `on_call` ends the script."""
    bounds: monty.ResourceLimits = {
        "max_feed_duration_secs": limits.seconds,
        "max_total_sleep_secs": limits.seconds,
        "max_memory": limits.memory_mb << 20,
        "max_suspensions": _MAX_STOPS,
    }
    policy: monty.OSPolicy = {
        "datetime": datetime.fromtimestamp(moment).astimezone(),
        "random_start": {"seed": str(moment)},
        "sleep_system_max": limits.seconds,
    }
    with monty.Monty(max_processes=1) as pool, pool.checkout(limits=bounds, os_policy=policy) as session:
        advance = partial(_computed, session.worker_pid)
        awaited: dict[int, Outcome] = {}
        stop = await advance(partial(session.feed_start, code, print_callback=on_print))
        while not isinstance(stop, monty.MontyComplete):
            stop = await advance(await _way_on(stop, on_call, awaited))


async def _way_on(
    stop: monty.FunctionSnapshot | monty.NameLookupSnapshot | monty.FutureSnapshot,
    on_call: OnCall,
    awaited: dict[int, Outcome],
) -> Callable[[], monty.SyncSnapshot]:
    if isinstance(stop, monty.NameLookupSnapshot):
        return stop.resume
    if isinstance(stop, monty.FutureSnapshot):
        return partial(stop.resume, {id: awaited.pop(id) for id in stop.pending_call_ids})
    outcome: Outcome = {"return_value": None}
    if not stop.is_os_function:
        outcome = await on_call(stop.function_name, stop.args, stop.kwargs)
    elif stop.function_name.endswith("sleep"):
        await asyncio.sleep(stop.args[0])
    else:
        return stop.resume_not_handled
    if not stop.allow_eager_await:
        return partial(stop.resume, outcome)
    awaited[stop.call_id] = outcome  # models write `await` out of habit, and the call has had its effect
    return partial(stop.resume, {"future": ...})


async def _computed(worker: int | None, step: Callable[[], T]) -> T:
    computing = asyncio.ensure_future(in_thread(step))
    try:
        return await asyncio.shield(computing)
    except asyncio.CancelledError:
        if worker and not computing.done():
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
        await asyncio.gather(computing, return_exceptions=True)
        raise
