"""Where a profile's files lie, found without reading any of them."""

import os
import re
from pathlib import Path

from lodger.core.errors import UsageError, did_you_mean

USUAL_HOME = "~/.lodger"
SERVICE_LOCK, HALT_LOCK = "\nservice", "\nhalt"  # no session can have these names
STORE = "lodger.db"
OWNERS_WORKSPACE = "owner"  # within workspaces/


def home_of(profile: str | None) -> Path:
    """It need not exist."""
    root = Path(os.environ.get("LODGER_HOME") or USUAL_HOME)
    try:
        root = root.expanduser().absolute()
    except RuntimeError:
        raise UsageError(f"No home folder is known for {root}. Set LODGER_HOME to a full path.") from None
    if profile is None:
        return root
    if not re.fullmatch(r"\w[\w.-]{0,63}", profile):
        raise UsageError(f"A profile's name is up to 64 letters, digits, '.', '_' and '-', not {profile!r}.")
    return root / "profiles" / profile


def find_home(profile: str | None) -> Path:
    """A named profile must exist, since making it would let a typing mistake run with no settings."""
    home = home_of(profile)
    if profile is not None and not home.is_dir():
        hint = did_you_mean(profile, profile_names()) or f" To start one: lodger setup --profile {profile}"
        raise UsageError(f"There is no profile {profile!r}.{hint}")
    return home


def profile_names() -> list[str]:
    return sorted(folder.name for folder in home_of(None).glob("profiles/*") if folder.is_dir())
