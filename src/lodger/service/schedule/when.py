"""Schedules as people write them: a delay, an interval, a cron expression or a time."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from lodger.core.errors import UsageError, did_you_mean

FORMS = "a delay (30m), an interval (every 2h), a cron expression (0 9 * * 1-5) or a time (09:00, 2030-01-31T09:00)"
_UNITS = {"s(ec(ond)?s?)?": 1, "m(in(ute)?s?)?": 60, "h((ou)?rs?)?": 3_600, "d(ays?)?": 86_400, "w(eeks?)?": 604_800}
_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_MAX_CHARACTERS = 200
_MAX_SECONDS = 100 * 365 * 86_400


def zone_of(name: str | None) -> ZoneInfo:
    """By default this machine's."""
    own = os.environ.get("TZ", "").lstrip(":"), os.path.realpath("/etc/localtime").partition("zoneinfo/")[2], "UTC"
    for candidate in [name] if name else own:
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(candidate)
    hint = did_you_mean(name or "", available_timezones()) or " Write it as in Europe/Berlin."
    raise UsageError(f"There is no time zone {name!r:.80}.{hint}")


def moment_of(text: str, zone: ZoneInfo) -> float:
    """An ISO 8601 time, which is in `zone` unless it has an offset."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        if 1970 < moment.year < 9000:
            return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except ValueError:
        pass
    raise UsageError(f"{text!r:.80} is not a time such as 2030-01-31T09:00 or 2030-01-31T09:00+01:00.")


def spelt(moment: float, zone: ZoneInfo) -> str:
    return datetime.fromtimestamp(moment, zone).isoformat(timespec="seconds")


class Schedule:
    """Delays and intervals count from `start`, and so does a time of day."""

    def __init__(self, text: str, zone: ZoneInfo, start: float) -> None:
        self._zone, self._start = zone, math.floor(start)
        self._once: float | None = None
        self._interval = 0
        self._cron = ""
        words = " ".join(text.lower().split()) if len(text) <= _MAX_CHARACTERS else ""
        if seconds := _interval(words):
            self._interval = seconds
        elif seconds := _seconds(words.removeprefix("in ")):
            self._once = self._start + seconds
        elif clock := re.fullmatch(r"(?:at )?([01]?\d|2[0-3]):([0-5]\d)", words, re.ASCII):
            self._once = self._next_on_the_clock(time(int(clock[1]), int(clock[2])))
        elif re.match(r"\d{4}-\d\d-", words):
            self._once = moment_of(words, zone)
        elif len((cron := _ALIASES.get(words, words)).split()) == 5:
            self._cron = cron
            self.after(start)
        else:
            raise UsageError(f"{text!r:.80} is not a schedule. Give {FORMS}.")

    def after(self, moment: float) -> float | None:
        """The first time that is later than this."""
        if self._interval:
            return self._start + self._interval * (max(moment - self._start, 0) // self._interval + 1)
        if self._once is not None:
            return self._once if self._once > moment else None
        from cronsim import CronSim, CronSimError

        try:
            times = CronSim(self._cron, datetime.fromtimestamp(moment, self._zone))
        except CronSimError as error:
            raise UsageError(f"{self._cron!r} is not a cron expression: {error}. Give {FORMS}.") from error
        return next((each.timestamp() for each in times if each.timestamp() > moment), None)

    def times(self, after: float) -> Iterator[float]:
        moment = self.after(after)
        while moment is not None:
            yield moment
            moment = self.after(moment)

    def _next_on_the_clock(self, clock: time) -> float:
        today = datetime.fromtimestamp(self._start, self._zone).date()
        moments = (datetime.combine(today + timedelta(days), clock, self._zone).timestamp() for days in (0, 1))
        return next(each for each in moments if each > self._start)


def _interval(words: str) -> int:
    """Of "every 2h" or "every day", in seconds. 0 if it is none."""
    if not words.startswith("every "):
        return 0
    length = words.removeprefix("every ")
    return _seconds(f"1{length}" if length.isalpha() else length)


def _seconds(text: str) -> int:
    """Of a length such as "90m" or "1 hour 30 min". 0 if it is none."""
    if not re.fullmatch(r"(\d{1,10} ?[a-z]+ ?)+", text, re.ASCII):
        return 0
    total = 0
    for number, unit in re.findall(r"(\d+) ?([a-z]+)", text):
        if not (size := next((size for name, size in _UNITS.items() if re.fullmatch(name, unit)), 0)):
            return 0
        total += int(number) * size
    return total if total <= _MAX_SECONDS else 0
