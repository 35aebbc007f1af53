"""`lodger web`."""

from argparse import Namespace
from functools import partial

from lodger.cli.browser_visit import open_in_browser
from lodger.cli.console import note, say
from lodger.cli.parsers import Parser
from lodger.cli.serve import add_address_options, listening_marks, serve
from lodger.conversation.results import DONE
from lodger.core.errors import LodgerError
from lodger.profile.profile import Profile
from lodger.web.logins import Logins


def parse(arguments: list[str]) -> Namespace:
    about = "Opens the web app, signed in. Unless the service is running, it runs that until Ctrl+C."
    parser = Parser(prog="lodger web", description=about)
    add_address_options(parser)
    parser.add_argument("--no-open", action="store_true", help="only print the link")
    return parser.runs(_run).parse_args(arguments)


async def _run(profile: Profile, options: Namespace) -> int:
    lock_name, record = listening_marks(profile.store)
    if not await profile.store.log.is_locked(lock_name):
        return await serve(profile, options, partial(_open, profile, options))
    if not (address := await profile.store.records.get(*record)):
        raise LodgerError("The service is just starting. Try again in a moment.")
    await _open(profile, options, address.value, outlives_us=True)
    return DONE


async def _open(profile: Profile, options: Namespace, url: str, outlives_us: bool = False) -> None:
    """The code is in the fragment, which no server or proxy is sent."""
    here = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
    link = f"{here}/#code={await Logins(profile.store).new_code()}"
    note("This link signs you in, once and within ten minutes:")
    say(link)
    if not options.no_open:
        open_in_browser(link, outlives_us=outlives_us)
