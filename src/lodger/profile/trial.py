"""Starting an environment with no session, to see what it enforces."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from lodger.core.errors import LodgerError
from lodger.environments.environment import Boundary, Environment
from lodger.environments.scratch import Scratch
from lodger.extensions.permissions.needs import Site
from lodger.profile.environments import choose_environment
from lodger.profile.profile import Profile


@asynccontextmanager
async def tried_environment(profile: Profile, name: str | None = None) -> AsyncIterator[Environment]:
    shared, folder = choose_environment(profile.settings, name, profile.folder, profile.variables)
    scratch, folder = Scratch(os.urandom(6).hex()), folder or str(profile.folder)
    denied = tuple(profile.permissions().denied("domain", Site(folder, folder)))
    environment = shared.for_session(Boundary(folder, str(scratch.path), (str(profile.root),), denied_domains=denied))
    try:
        scratch.make()
        await environment.containment()
        yield environment
    except OSError as error:
        raise LodgerError(f"The environment could not start: {error.strerror or error}.") from error
    finally:
        await environment.close()
        scratch.release(keep=False)
