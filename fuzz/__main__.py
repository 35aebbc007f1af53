"""Gives each target two thirds of the seconds under atheris, and the rest in search of slow texts."""

import argparse
import sys
from multiprocessing import get_context

from fuzz.growth import slow_texts
from fuzz.guided import fuzz
from fuzz.targets import TARGETS


def main() -> int:
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("seconds", type=int, help="for each target")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    arguments, failed = parser.parse_args(), []
    if unknown := set(arguments.targets) - TARGETS.keys():
        parser.error(f"there is no target {unknown.pop()}")
    for name in arguments.targets or TARGETS:
        fuzzer = get_context("spawn").Process(target=fuzz, args=(name, max(arguments.seconds * 2 // 3, 1)))
        fuzzer.start()
        fuzzer.join()
        tried, slow = slow_texts(TARGETS[name], arguments.seconds / 3)
        print(f"{name}: {len(slow)} of {tried:,} long texts were slow", *slow, sep="\n  ", flush=True)
        if fuzzer.exitcode or slow:
            failed.append(name)
    print(f"Failed: {', '.join(failed)}" if failed else "Nothing was found.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
