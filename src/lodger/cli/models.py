"""`lodger models`."""

from argparse import Namespace

from lodger.cli.console import note, say_json, say_table
from lodger.cli.parsers import Parser, invocation
from lodger.conversation.results import DONE
from lodger.models.model import Price
from lodger.models.providers.offers import Offer, offers, on_local_servers
from lodger.profile.profile import Profile

_COLUMNS = ("MODEL", "WINDOW", "OUTPUT", "$/M IN", "$/M OUT", "REASONS", "KEY")


def parse(arguments: list[str]) -> Namespace:
    about = "Searches the catalogue, your settings and your local servers. Prices are USD per million tokens."
    parser = Parser(prog="lodger models", description=about)
    parser.add_argument("words", metavar="WORDS", nargs="*", help="list the models whose names hold all of these")
    parser.add_argument("--json", action="store_true", help="print one JSON array")
    parser.add_argument("--offline", action="store_true", help="don't ask local servers")
    return parser.runs(_run).parse_intermixed_args(arguments)


async def _run(profile: Profile, options: Namespace) -> int:
    providers, variables = profile.settings.providers, profile.variables
    found = [] if options.offline else await on_local_servers(providers, variables)
    words = " ".join(options.words).split()
    known = [*offers(providers, variables, found), Offer("local", price=Price(0, 0))]
    matching = sorted((offer for offer in known if offer.matches(words)), key=lambda offer: bool(offer.needs))
    if options.json:
        say_json(matching)
    elif not matching:
        note("No model is listed under those words. One that isn't listed still works, as --model PROVIDER/NAME.")
    else:
        shown = [offer for offer in matching if words or not offer.needs]
        say_table([_COLUMNS, *map(_row, shown)])
        if hidden := len(matching) - len(shown):
            note(f"{hidden:,} more need a key or a setting. To search all: {invocation(options)} models WORDS")
    return DONE


def _row(offer: Offer) -> tuple[str, ...]:
    sizes = (f"{size:,}" if size else "?" for size in (offer.context_window, offer.max_output))
    prices = (f"{offer.price.input:g}", f"{offer.price.output:g}") if offer.price else ("?", "?")
    key = f"needs {', '.join(offer.needs)}" if offer.needs else "set" if offer.has_key else "-"
    return offer.id, *sizes, *prices, {True: "yes", False: "no", None: "?"}[offer.reasons], key
