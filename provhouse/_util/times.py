"""Times as people write them, to and from whole microseconds since the epoch."""

import re
import time
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo

from provhouse.errors import InputError, UsageError

Moment = str | int | float | datetime | date

SECOND = 1_000_000
HOUR = 3600 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = -62135510400 * SECOND
_LATEST = 253402128000 * SECOND
_UNITS = {"ms": 1000, "s": SECOND, "m": 60 * SECOND, "h": HOUR, "d": 24 * HOUR, "w": 168 * HOUR}
_UNIT_WORDS = {"sec": "s", "second": "s", "min": "m", "minute": "m", "hr": "h", "hour": "h", "day": "d", "week": "w"}
_SPAN = re.compile(r"(\d{1,12}(?:\.\d+)?) ?([A-Za-z]+) ?")
_CALENDAR_UNITS = ("mo", "mon", "mth", "month", "y", "yr", "year")
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE]\+?\d{1,2})?")
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)([0-2]\d[0-5]\d(?:[0-5]\d)?)?")
_YEAR_OR_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])?")
_DATE_DIGITS = re.compile(rf"{_COMPACT.pattern}|(19|20)\d{{15}}")
"""A date, perhaps with a time down to milliseconds. As an epoch it would be before 1977 or after 2500."""
_LOST_PLUS = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*) ([01]\d:?[0-5]\d)")
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d{1,2})(?::?(\d\d))?")
_RELATIVE = re.compile(r"(?:now ?)?- ?(\d.*[a-z])|(\d.*) ago", re.IGNORECASE)
_DAY = re.compile(r"\d{4}-\d\d-\d\d|(19|20)\d\d[01]\d[0-3]\d|today|yesterday", re.IGNORECASE)
_HINT = "write it like 2026-01-05T10:00:00Z, or as epoch seconds or milliseconds"


def now() -> int:
    """The present, in microseconds since the epoch."""
    return time.time_ns() // 1000


def zone(name: str) -> tzinfo:
    """The zone for an IANA name, or an offset such as `+02:00`. Raises `UsageError` for anything else."""
    if name.upper() in ("UTC", "Z", "GMT"):
        return UTC
    try:
        if match := _OFFSET.fullmatch(name):
            offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
            return timezone(-offset if match[1] == "-" else offset)
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise UsageError(f"unknown time zone {name!r}; use a name such as Europe/Paris, or +02:00") from error


def parse(value: Moment, zone: tzinfo = UTC) -> int:
    """Read an absolute time, as microseconds since the epoch.

    A time that names no zone is read in `zone`. The unit of a number is told by its size. Raises `InputError` if the
    value is not a time, or could mean several.
    """
    if isinstance(value, str):
        micros = _from_text(value.strip(), zone)
    elif isinstance(value, date):
        micros = _from_date(value, zone)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        micros = _from_epoch(Decimal(str(value)))
    else:
        raise InputError(f"{value!r:.60} is not a time; {_HINT}")
    if not is_in_range(micros):
        raise InputError(f"the time {value!r:.60} is outside the years 1 to 9999")
    return micros


def is_in_range(micros: int) -> bool:
    """Whether the time can be shown in every zone."""
    return _EARLIEST <= micros <= _LATEST


def parse_argument(value: Moment, zone: tzinfo = UTC) -> int:
    """A time in a question, which may also be `now`, `today`, `yesterday`, `-2h` or `2 hours ago`."""
    typed = value.strip() if isinstance(value, str) else ""
    words = typed.lower()
    if words == "now":
        return now()
    if words in ("today", "yesterday"):
        return parse(datetime.now(zone).date() - timedelta(days=words == "yesterday"), zone)
    try:
        if match := _RELATIVE.fullmatch(typed):
            return max(now() - duration(match[1] or match[2]), _EARLIEST)
        # A year that is typed as a number is as ambiguous as one typed as text.
        is_year = type(value) is int and abs(value) < 10**6 and _YEAR_OR_MONTH.fullmatch(str(value))
        return parse(str(value) if is_year else value, zone)
    except InputError as error:
        raise UsageError(f"{error}, or relative to now like -2h") from error


def is_relative(text: str) -> bool:
    """Whether a time in a question depends on when it is asked."""
    return text.strip().lower() in ("now", "today", "yesterday") or bool(_RELATIVE.fullmatch(text.strip()))


def is_day(value: Moment) -> bool:
    """Whether a time in a question is a date alone."""
    return bool(_DAY.fullmatch(value.strip())) if isinstance(value, str) else type(value) is date


def end_of_day(micros: int, zone: tzinfo = UTC) -> int:
    """The last microsecond of the day that this time is in, on the calendar of `zone`."""
    return _from_date(to_datetime(micros, zone).date() + timedelta(days=1), zone) - 1


def parse_period(start: Moment | None, end: Moment | None, zone: tzinfo = UTC) -> tuple[int | None, int | None]:
    """The two ends of a period in a question. One date as both is that whole day, and not its first instant."""
    first = None if start is None else parse_argument(start, zone)
    if end is None:
        return first, None
    last = parse_argument(end, zone)
    return first, end_of_day(last, zone) if is_day(end) and first == last else last


def duration(text: str, *, months_are_likely: bool = False) -> int:
    """Read a length of time such as `90s`, `1h30m` or `2 days`, as microseconds. Raises `InputError`.

    With `months_are_likely`, as for how long to keep history, `6m` is refused instead of being read as minutes.
    """
    spans = _SPAN.findall(text.strip())
    if spans and (spans[0][1] == "M" or (spans[0][1] == "m" and months_are_likely)):
        advice = "write days (180d) or minutes (6min)"
        raise InputError(f"{text!r:.60} is ambiguous: {spans[0][1]} may be months or minutes; {advice}")
    units = [_unit(word, text) for _, word in spans]
    if not spans or _SPAN.sub("", text.strip()) or not all(units):
        raise InputError(f"{text!r:.60} is not a length of time; write it like 500ms, 90s, 15m, 2h, 7d or 1w")
    if units != sorted(set(units), reverse=True):
        # In `6m2d` the m can only have been meant as months.
        raise InputError(f"{text!r:.60} is ambiguous: give each unit once, the largest first; m is minutes")
    return int(sum(Decimal(size) * unit for (size, _), unit in zip(spans, units, strict=True)))


def _unit(word: str, text: str) -> int:
    """The microseconds in a unit, or 0 if it is none."""
    singular = word.lower().removesuffix("s")
    if singular in _CALENDAR_UNITS:
        raise InputError(f"{text!r:.60} has no fixed length, since months and years differ; write days, like 180d")
    return _UNITS.get(_UNIT_WORDS.get(singular, word.lower()), 0)


def to_datetime(micros: int, zone: tzinfo = UTC) -> datetime:
    """The time as an aware `datetime` in `zone`."""
    return (_EPOCH + timedelta(microseconds=micros)).astimezone(zone)


def iso(micros: int, zone: tzinfo = UTC) -> str:
    """ISO 8601 with the zone, to the millisecond unless the time is finer."""
    precision = "microseconds" if micros % 1000 else "milliseconds"
    if zone is UTC:
        # It is much faster without a zone, and an answer may have a time for each of many events.
        return (_NAIVE_EPOCH + timedelta(0, 0, micros)).isoformat("T", precision) + "Z"
    return to_datetime(micros, zone).isoformat(timespec=precision).replace("+00:00", "Z")


def _from_date(value: date, zone: tzinfo) -> int:
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    return ((moment if moment.tzinfo else moment.replace(tzinfo=zone)) - _EPOCH) // _MICROSECOND


def _from_epoch(number: Decimal) -> int:
    if not number.is_finite():
        raise InputError(f"{number} is not a time; {_HINT}")
    if 10**7 < number < 10**17 and number == int(number) and _DATE_DIGITS.fullmatch(str(int(number))):
        raise InputError(f"the number {number} is ambiguous: it may be a date or an epoch; {_HINT}")
    for bound, scale in ((10**11, SECOND), (10**14, 1000), (10**17, 1)):
        if abs(number) < bound:
            return round(number * scale)
    return int(number / 1000)


def _from_text(text: str, default_zone: tzinfo) -> int:
    if len(text) > 100:
        raise InputError(f"{text!r:.60} is not a time; {_HINT}")
    if compact := _COMPACT.fullmatch(text):
        text = "T".join(filter(None, compact.groups()))
    elif _YEAR_OR_MONTH.fullmatch(text):
        raise InputError(f"{text!r} is ambiguous: it may be a month, a year or epoch seconds; {_HINT}")
    elif _NUMBER.fullmatch(text):
        return _from_epoch(Decimal(text))
    elif in_url := _LOST_PLUS.fullmatch(text):
        # The + of an offset that was not escaped in a URL arrives as a space.
        text = "+".join(in_url.groups())
    try:
        return _from_date(datetime.fromisoformat(text), default_zone)
    except ValueError:
        return _from_prose(text, default_zone)


def _from_prose(text: str, default_zone: tzinfo) -> int:
    from dateutil import parser

    if named := re.fullmatch(r"(.*?)[ \[]([A-Za-z]+/[A-Za-z_/-]+)\]?", text):
        try:
            return _from_text(named[1].strip(), zone(named[2]))
        except UsageError as error:
            raise InputError(str(error)) from error

    def zone_by_name(name: str | None, offset: int | None) -> tzinfo | None:
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        if name:
            raise InputError(f"the zone {name} in {text!r} is ambiguous; give an offset such as +02:00")
        return None

    # dateutil reads GMT+2 the POSIX way, as two hours behind.
    plain = re.sub(r"(?:UTC|GMT)(?=[+-]\d)", " ", text)
    # JavaScript adds the zone's name in brackets, and web servers' logs put a colon after the year.
    plain = re.sub(r"(?<=[+-]\d{4}) \(.*\)$|(?<=/\d{4}):", " ", plain)
    year_first = bool(re.match(r"\d{4}", text))
    try:
        # Two readings with different defaults and orders agree only if the text leaves nothing open.
        readings = [
            parser.parse(plain, default=default, dayfirst=day_first and not year_first, tzinfos=zone_by_name)
            for default, day_first in ((datetime(2000, 1, 1), False), (datetime(2004, 3, 2), True))
        ]
    except (ValueError, ArithmeticError) as error:
        raise InputError(f"{text!r} is not a time; {_HINT}") from error
    if readings[0] != readings[1]:
        raise InputError(f"{text!r} is ambiguous: the year, month and day are not all certain; {_HINT}")
    return _from_date(readings[0], default_zone)
