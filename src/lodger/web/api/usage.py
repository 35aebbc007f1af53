"""The ledger."""

import time
from typing import Annotated

from msgspec import Meta, Struct

from lodger.stores.store import Spent, day_of
from lodger.web.api.shapes import Strict
from lodger.web.callers import Caller


class Period(Strict, frozen=True):
    days: Annotated[int, Meta(ge=1, le=366)] = 30


class Ledger(Struct, frozen=True):
    """`days` has every day of the period, in the service's time zone."""

    days: list[str]
    items: list[Spent]


async def get_usage(caller: Caller, query: Period) -> Ledger:
    """What each session used of each model on each day. The owner gets everyone's."""
    noon = time.mktime((*time.localtime()[:3], 12, 0, 0, 0, 0, -1))  # from which no change of the clocks skips a day
    days = [day_of(noon - back * 86_400) for back in reversed(range(query.days))]
    return Ledger(days, await caller.store.log.spending(scope=None if caller.is_owner else caller.scope, since=days[0]))
