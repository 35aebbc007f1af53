"""Running a target under atheris, which favours the inputs that reach new code."""

import sys
import tempfile

import atheris

from fuzz.target import Choices


def fuzz(name: str, seconds: int) -> None:
    """Needs a fresh process, and ends it."""
    with atheris.instrument_imports(include=["lodger"]):
        from fuzz.targets import TARGETS

    def check(data: bytes) -> None:
        try:
            TARGETS[name].check(Choices(data))
        except Exception:
            print(f"To repeat it: TARGETS[{name!r}].check(Choices(bytes.fromhex({data.hex()!r})))", flush=True)
            raise

    limits = f"-max_total_time={seconds}", "-timeout=10", "-max_len=256", "-len_control=0"
    output = "-verbosity=0", "-print_final_stats=1", f"-artifact_prefix={tempfile.gettempdir()}/"
    atheris.Setup([sys.argv[0], *limits, *output], check)
    atheris.Fuzz()
