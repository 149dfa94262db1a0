"""Keeps the items that were left unended in groups, by what holds them, so that `state` can count them unread.

`query/settling.py` puts such items to rest. From its last write or end on, a resting item's state is the same at any
time. Another write or end wakes it, in the batch that brings it.

An item has no key of its own. Its span is the number of its group, so the index on spans lists a group's members.
Keys of the side index:

- `g` and a `Holder`: how many items it holds.
- `n` and a group's number: its `Group`.
- `r`, a digest of the holder, a group's `oldest` and its number: how many items it has. These are a series.
- `i`, a digest of the holder, and a group's `lowest_id`: its `oldest`.
- `s`, the digits in the time from a group's `born` to its `newest`, that `newest`, and its number: its `born`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from typing import NamedTuple

import msgspec

from provhouse.graph.base import Graph, chunks
from provhouse.graph.side_index import (
    EVERYTHING,
    IndexEdit,
    KeyRange,
    SideIndex,
    count_keys,
    digest,
    time_text,
    under,
)

HOLDERS = "g"
GROUPS = "n"
BY_TIME = "r"
BY_ID = "i"
BY_PERIOD = "s"
RESTLESS = 100
"""The span of an item that was looked at and cannot rest. `state` reads its timeline. Groups' numbers are above it."""
GROUP_SIZE = 128
_NUMBER_DIGITS = 10


class Holder(NamedTuple):
    """The component and the pipeline of an item's last write. Items that are not in the pipeline have neither."""

    component: str | None = None
    pipeline: str | None = None
    event: int | None = None
    """In their place, the position of a wide event that is all of the item's history. A new part may change them."""

    @property
    def key(self) -> str:
        """The key of its count."""
        return HOLDERS + msgspec.json.encode(self).decode()

    @property
    def by_time(self) -> str:
        """The series of its groups."""
        return BY_TIME + digest(tuple(self))

    @property
    def by_id(self) -> str:
        """What the keys that list its groups by id start with."""
        return BY_ID + digest(tuple(self))


class Member(NamedTuple):
    """An unended item."""

    id: str
    span: int
    born: int
    since: int
    """The time of its last write or end."""


class Group(NamedTuple):
    """At most `GROUP_SIZE` items of one holder."""

    holder: Holder
    items: int
    born: int
    """The time of the first write of any."""
    oldest: int
    newest: int
    """The least and the greatest of their `since`."""
    lowest_id: str

    @classmethod
    def of(cls, holder: Holder, members: Sequence[Member]) -> "Group":
        """The group of these members, of which there is at least one."""
        ids, _, births, times = zip(*members, strict=True)
        return cls(holder, len(members), min(births), min(times), max(times), min(ids))

    def is_bounded_by(self, member: Member) -> bool:
        """Whether more than the count may change if the member leaves."""
        return member.id == self.lowest_id or member.born == self.born or member.since in (self.oldest, self.newest)


def holder_of(key: str) -> Holder:
    """The holder whose count has this key."""
    return msgspec.json.decode(key[1:], type=Holder)


def number_of(key: str) -> int:
    """The number of the group with which a key ends."""
    return int(key[-_NUMBER_DIGITS:], 16)


def decoded(value: str) -> Group:
    """A group from the value of its key."""
    return msgspec.json.decode(value, type=Group)


def read_groups(index: SideIndex, numbers: Iterable[int]) -> dict[int, Group]:
    """Those of the groups that exist, by number."""
    stored = index.get([GROUPS + _number_text(number) for number in numbers])
    return {number_of(key): decoded(value) for key, value in stored.items()}


def read_members(graph: Graph, numbers: Collection[int], limit: int = EVERYTHING) -> list[Member]:
    """The members of some groups with the lowest ids."""
    return [Member(*row) for row in graph.rows("resting", spans=list(numbers), limit=limit)] if numbers else []


def by_group(members: Iterable[Member]) -> dict[int, list[Member]]:
    """Resting items by the number of their group."""
    found = defaultdict(list)
    for member in members:
        found[member.span].append(member)
    return dict(found)


def changing_at(index: SideIndex, time: int) -> dict[int, Group]:
    """The groups that had begun by a time, and have a member that came to rest only later."""
    ranges = []
    for digits in range(1, 19):
        prefix = f"{BY_PERIOD}{digits:02}"
        ranges.append(KeyRange(prefix + time_text(time + 1), prefix + time_text(time + 10**digits)))
    return read_groups(index, (number_of(key) for keys in index.first(ranges, at_most=time) for key in keys))


def put_to_rest(edit: IndexEdit, graph: Graph, resting: Mapping[Holder, list[Member]]) -> None:
    """Put items that are not resting yet into groups. Each holder's latest group is filled first."""
    highest, *latest = edit.index.last([under(GROUPS), *(under(holder.by_time) for holder in resting)], 1)
    new_numbers = count(max(map(number_of, highest), default=RESTLESS) + 1)
    stored = read_groups(edit.index, [number_of(key) for keys in latest for key in keys])
    unfilled = {group.holder: number for number, group in stored.items() if group.items < GROUP_SIZE}
    earlier = by_group(read_members(graph, unfilled.values()))
    for holder, members in resting.items():
        ordered = sorted(members, key=lambda member: (member.since, member.id))
        numbers: Iterator[int] = new_numbers
        if number := unfilled.get(holder):
            _unlist(edit, number, stored[number])
            ordered = earlier.get(number, []) + ordered
            numbers = chain([number], new_numbers)
        for some, number in zip(chunks(ordered, GROUP_SIZE), numbers, strict=False):
            edit.spans.update((member.id, number) for member in some if not member.span)
            enlist(edit, number, Group.of(holder, some))


def wake(edit: IndexEdit, graph: Graph, spans: Mapping[str, int]) -> None:
    """Take items out of their groups. Each is given with its span, which is `RESTLESS` or more."""
    edit.spans.update(dict.fromkeys(spans, 0))
    leaving = by_group(
        Member(item, spans[item], born, written if ended is None else max(written, ended))
        for some in chunks([item for item, span in spans.items() if span != RESTLESS])
        for item, born, written, ended in graph.rows("lives", items=some)
    )
    for number, group in read_groups(edit.index, leaving).items():
        _unlist(edit, number, group)
        if not any(map(group.is_bounded_by, leaving[number])):
            enlist(edit, number, group._replace(items=group.items - len(leaving[number])))
        elif group.items > len(leaving[number]) and (
            staying := [member for member in read_members(graph, [number]) if member.id not in spans]
        ):
            enlist(edit, number, Group.of(group.holder, staying))


def enlist(edit: IndexEdit, number: int, group: Group) -> None:
    """Add the keys of a group."""
    edit.values.update(_values(number, group))
    edit.added.update(_counts(number, group))


def _unlist(edit: IndexEdit, number: int, group: Group) -> None:
    edit.values.update(dict.fromkeys(_values(number, group)))
    edit.added.subtract(_counts(number, group))


def _values(number: int, group: Group) -> dict[str, int | str]:
    values: dict[str, int | str] = {
        GROUPS + _number_text(number): msgspec.json.encode(group).decode(),
        group.holder.by_id + group.lowest_id: group.oldest,
    }
    if group.born < group.newest and group.holder.event is None:
        digits = len(str(group.newest - group.born))
        values[f"{BY_PERIOD}{digits:02}{time_text(group.newest)}{_number_text(number)}"] = group.born
    return values


def _counts(number: int, group: Group) -> dict[str, int]:
    series = group.holder.by_time
    rest = time_text(group.oldest) + _number_text(number)
    return dict.fromkeys([group.holder.key, series + rest, *count_keys(series, rest)], group.items)


def _number_text(number: int) -> str:
    return f"{number:0{_NUMBER_DIGITS}x}"
