"""Telling a person that something failed, where their turn goes on without it."""

import logging

from lodger.core.deltas import Notice
from lodger.core.errors import LodgerError
from lodger.runtime.context import Context
from lodger.runtime.extension import Pause


class UnfitError(LodgerError):
    """The fault lies in what was sent, such as a picture or a recording, so anyone may be told of it."""


async def report(context: Context, failure: str, error: LodgerError) -> str:
    """Tells the person, and gives those words. A cause may name the owner's accounts, so others get only the fact."""
    told = context.mask(f"{failure} {error}")
    if (await context.info()).scope and not isinstance(error, UnfitError | Pause):
        logging.getLogger("lodger").warning("%s", told)
        told = f"{failure} The cause is in the owner's log."
    context.emit(Notice(told))
    return told
