"""The outcomes of a few items, from the graph and the ledger. `columns/outcomes.py` gives the same for all, in SQL.

The first of these cases that holds decides:

1. The item has ended, and a rule or a failure gives the kind.
2. Its last write failed. Or a failed step read it last, and nothing else was made of it.
3. It is a FlowFile that has not ended, and so is held even if it was sent.
4. It was sent or stored. Then it is delivered, unless that was refused, or another component went on to turn it into
   other items and it ended.
5. It went into other items.
6. It is discarded if it has ended, and otherwise held.

The rows of pandas frames have rules of their own, in `frames/row_outcomes.py`. The frames themselves have no outcome.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from provhouse import outcome
from provhouse.formats import frame_items
from provhouse.graph.batch import as_text
from provhouse.graph.rows import EARLIEST, END, READ, WRITE, EventRow, ItemEventRow
from provhouse.outcome import Outcome, OutcomeKind
from provhouse.query.context import QueryContext
from provhouse.query.frames.resolver import row_graph
from provhouse.query.history_windows import PartialTimeline
from provhouse.query.timeline import Timeline

_EndKinds = dict[tuple[str, str, bool, str | None], OutcomeKind | None]
"""By component, type, failure and reason, what an end decides. Many items of one answer end alike."""


def outcomes(
    context: QueryContext,
    timelines: Mapping[str, Timeline],
    as_of: int | None,
    derivations: Mapping[str, EventRow] | None = None,
) -> dict[str, Outcome]:
    """The outcome at `as_of` of each item that existed then.

    The timelines must hold their reads, unless `derivations` is given. That names, for some items, an event which made
    another item of them. Reads are then fetched only where they could change the answer, since a table may have
    millions.
    """
    lives = [_Life(item, timeline, as_of) for item, timeline in timelines.items()]
    of_rows = _outcomes_of_rows(context, lives, as_of)
    lives = [life for life in lives if life.item not in of_rows and not (life.write and _is_of_frames(life.write))]
    if derivations is None:
        _add_reads(context, lives, {life.item: timelines[life.item].reads for life in lives}, as_of)
    elif unsure := [life for life in lives if not life.is_settled_by(derivations.get(life.item), as_of)]:
        items = [life.item for life in unsure]
        if context.has_long_histories and context.windows.long(items):
            read = context.windows.timelines(items, [as_of], reads=True, warn=False)
            _add_reads(context, unsure, {item: timeline.reads for item, timeline in read.items()}, as_of)
            timelines = {**timelines, **{item: it for item, it in read.items() if isinstance(it, PartialTimeline)}}
        else:
            _add_reads(context, unsure, context.graph.histories(items, reads=True), as_of)
    if doubtful := [life.item for life in lives if _may_lack_events(context, life, timelines[life.item])]:
        whole = context.timelines(doubtful, reads=True)
        again = [_Life(item, timeline, as_of) for item, timeline in whole.items()]
        _add_reads(context, again, {item: timeline.reads for item, timeline in whole.items()}, as_of)
        lives = [*(life for life in lives if life.item not in whole), *again]
    context.contents.load([position for life in lives for position in life.deciding_positions()])
    ends: _EndKinds = {}
    found = {life.item: _outcome(context, life, as_of, ends) for life in lives if life.write or life.end or life.read}
    return found | of_rows


def described(
    context: QueryContext,
    kind: OutcomeKind,
    component: str | None,
    reason: str | None,
    uri: str | None,
    time: int | None,
    position: int | None = None,
    as_of: int | None = None,
) -> Outcome:
    """An outcome as users see it, from the columns of `outcomes_sql` that have these names."""
    if component is None:
        return Outcome(kind)
    if kind == "held" and (destinations := context.flow.waits_for(component, as_of)):
        if len(destinations) > 1 and position is not None:
            destinations = context.flow.waits_for(component, as_of, _relationship(context, position))
        names = [context.names.label(each.component) + " (stopped)" * each.is_stopped for each in destinations]
        reason = f"waits for {' or '.join(names)}; last written by {context.names.label(component)}"
        component = destinations[0].component if len(destinations) == 1 else component
    return Outcome(kind, context.component_name(component), reason, uri, context.iso(time), component)


class _Life:
    """The events of one item that can decide its outcome: its last write, end, send and read."""

    __slots__ = ("changes", "end", "item", "onward", "read", "send", "write")

    def __init__(self, item: str, timeline: Timeline, as_of: int | None) -> None:
        self.item = item
        self.changes = timeline.item_events if as_of is None else _until(timeline.item_events, as_of)
        self.write: ItemEventRow | None = None
        self.end: ItemEventRow | None = None
        self.send: ItemEventRow | None = None
        self.read: ItemEventRow | None = None
        self.onward: list[EventRow] = []
        """The events that made other items of it."""
        for row in self.changes if len(self.changes) < 2 else sorted(self.changes, key=_order):
            if row.role == END:
                self.end = row
            else:
                self.write = row
                if _is_send(row):
                    self.send = row
        if self.end and self.write and self.end.ordinal is None and _time(self.end) < _time(self.write):
            self.end = None

    def deciding_positions(self) -> list[int]:
        """The events whose details or address the outcome may quote."""
        # NiFi's events tell what became of a FlowFile only in its send and its end.
        positions = []
        for row in (self.end, self.send, self.write, self.read):
            if row and (row is self.end or row is self.send or row.ordinal is None or row.failed):
                positions.append(row.position)
        return positions

    def is_settled_by(self, derivation: EventRow | None, as_of: int | None) -> bool:
        """Take note of one event that made another item of this one, and tell whether other reads cannot matter."""
        if derivation is None or not _may_derive(derivation) or (as_of is not None and _time(derivation) > as_of):
            return False
        if not (self.write or self.end):
            self.onward = [derivation]
            self.read = derivation  # type: ignore[assignment]
            return True
        last = self.write if self.write and self.write.ordinal is None else self.send
        if self.end and last and not _overtakes(derivation, last):
            return False
        if self.end and self.send and not _overtakes(derivation, self.send):
            return False
        self.onward = [derivation]
        return True


def _may_lack_events(context: QueryContext, life: _Life, timeline: Timeline) -> bool:
    """Whether an event that is not among the last of its lane could decide the outcome."""
    if not isinstance(timeline, PartialTimeline):
        return False
    sender = context.components.get(life.send.component) if life.send else None
    is_request = sender is not None and sender.type == outcome.HTTP_CLIENT
    if life.send and is_request and any(_order(after) > _order(life.send) for _, after in timeline.gaps):
        return True
    # Readers share a lane, so those of the sender itself may hide another component's.
    senders = {row.component for row in (life.send, life.write) if row}
    is_hidden = any(after.role == READ and after.component in senders for _, after in timeline.gaps)
    return life.end is not None and is_hidden


def _outcomes_of_rows(context: QueryContext, lives: list[_Life], as_of: int | None) -> dict[str, Outcome]:
    """For the items that a pandas run wrote last, and that nothing else has ended."""
    rows = row_graph(context)
    if rows is None:
        return {}
    writes = [it.write.position for it in lives if it.write and (not it.end or rows.row_event(it.end.position))]
    found: dict[str, Outcome] = {}
    for items, kind, step, reason in rows.outcomes(writes, as_of):
        seen = Outcome(kind)
        if step:
            seen = described(context, kind, step.event.component, reason, step.sent_to, step.event.time)
        found.update(dict.fromkeys(items, seen))
    return found


def _is_of_frames(row: EventRow) -> bool:
    return row.type in frame_items.OPERATIONS


def _add_reads(
    context: QueryContext, lives: list[_Life], histories: Mapping[str, Sequence[ItemEventRow]], as_of: int | None
) -> None:
    if context.retention_boundary.exists:
        written = {life.item: _time(life.write) for life in lives if life.write}
        context.retention_boundary.check_items([life.item for life in lives], reads=True, since=written)
    reads: dict[str, list[ItemEventRow]] = {}
    for item, history in histories.items():
        for row in history if as_of is None else _until(history, as_of):
            if row.role == READ and not _is_of_frames(row):
                reads.setdefault(item, []).append(row)
    if not reads:
        return
    unknown = {row.position for rows in reads.values() for row in rows if row.ordinal is None and not row.failed}
    outputs = context.graph.links(unknown, WRITE) if unknown else {}
    for life in lives:
        rows = reads.get(life.item, [])
        life.read = max(rows, key=_order, default=None)
        life.onward = [
            row
            for row in rows
            if _may_derive(row)
            if row.ordinal is not None or any(it.role == WRITE and it.item != life.item for it in outputs[row.position])
        ]
        if not life.onward:
            life.send = max(filter(None, [life.send, *filter(_is_send, rows)]), key=_order, default=None)


def _outcome(context: QueryContext, life: _Life, as_of: int | None, ends: _EndKinds) -> Outcome:
    kind, row, uri = _decide(context, life, ends)
    if row is None:
        return Outcome(kind)
    reason = None if kind == "held" else _details(context, row) or (_details(context, life.end) if life.end else None)
    return described(context, kind, row.component, reason, uri, row.time, row.position, as_of)


def _end_kind(context: QueryContext, end: ItemEventRow, known: _EndKinds) -> OutcomeKind | None:
    """The kind that an end decides by itself, if it does."""
    reason = _details(context, end)
    key = (end.component, end.type, bool(end.failed), reason)
    if key not in known:
        names = (end.component, context.component_name(end.component))
        known[key] = outcome.classify_end(end.type, bool(end.failed), reason, names, context.outcome_rules)
    return known[key]


def _decide(context: QueryContext, life: _Life, ends: _EndKinds) -> tuple[OutcomeKind, ItemEventRow | None, str | None]:
    """The kind, the deciding event, and the address."""
    end = life.end
    write = life.write
    read = life.read
    if end and (kind := _end_kind(context, end, ends)):
        return kind, end, None
    if write and write.failed:
        return "lost", write, None
    is_read_last = read is not None and not life.onward and (write is None or _time(read) >= _time(write))
    if read and is_read_last and read.failed and read.type not in outcome.DATASET_EVENTS:
        return "lost", read, None
    if write and write.ordinal is not None and not end:
        return "held", write, None
    send = life.send
    if write and write.ordinal is None and _stores(context, write) and not (send and _order(send) > _order(write)):
        send = write
    if send:
        if end and any(_overtakes(row, send) for row in life.onward):
            return "continued", end, None
        stored = context.contents.events.get(send.position)
        uri = _item_uri(context, send) or (stored.uri if stored and _is_send(send) else None)
        if _was_refused(context, life, send, uri):
            return "lost", end or send, uri
        return "delivered", send, uri
    if life.onward:
        return "continued", end, None
    return ("discarded", end, None) if end else ("held", write or read, None)


def _stores(context: QueryContext, write: ItemEventRow) -> bool:
    is_stored = write.kind in outcome.DATASET_KINDS or _item_uri(context, write) is not None
    return is_stored and write.type.upper() not in outcome.RECEIPTS


def _was_refused(context: QueryContext, life: _Life, send: ItemEventRow, uri: str | None) -> bool:
    sender = context.components.get(send.component)
    if sender is None or sender.type != outcome.HTTP_CLIENT:
        return False
    following = min((row for row in life.changes if _order(row) > _order(send)), key=_order, default=None)
    if following is None:
        return False
    context.contents.load([following.position])
    stored = context.contents.events.get(following.position)
    attributes: dict[str, Any] = {}
    for content in stored.contents.get(life.item, ()) if stored else ():
        attributes |= (content.previous or {}) | (content.attributes or {})
    answer = [attributes.get(name) for name in (outcome.HTTP_STATUS, outcome.HTTP_URL, outcome.HTTP_EXCEPTION)]
    return outcome.was_refused(uri, *(None if value is None else as_text(value) for value in answer))


def _relationship(context: QueryContext, position: int) -> str | None:
    """The relationship that NiFi's ROUTE event at this position names."""
    context.contents.load([position])
    stored = context.contents.events.get(position)
    for contents in stored.contents.values() if stored else ():
        for content in contents:
            if isinstance(content.raw, dict) and isinstance(found := content.raw.get("relationship"), str):
                return found
    return None


def _details(context: QueryContext, row: EventRow) -> str | None:
    stored = context.contents.events.get(row.position)
    return stored.details if stored else None


def _item_uri(context: QueryContext, row: ItemEventRow) -> str | None:
    stored = context.contents.events.get(row.position)
    uri = None
    for content in stored.contents.get(row.item, ()) if stored else ():
        uri = content.uri or uri
    return uri


def _is_send(row: EventRow) -> bool:
    return row.type.upper() in outcome.SENDS and not row.failed


def _may_derive(row: EventRow) -> bool:
    return not (row.failed or _is_of_frames(row)) and (row.ordinal is None or row.type in outcome.NIFI_DERIVATIONS)


def _overtakes(derivation: EventRow, send: EventRow) -> bool:
    """The sender itself may make another item, such as the response or a copy for a second connection."""
    return derivation.component != send.component and _order(derivation) > _order(send)


def _until(rows: Iterable[ItemEventRow], as_of: int | None) -> list[ItemEventRow]:
    return [row for row in rows if as_of is None or _time(row) <= as_of]


def _time(row: EventRow) -> int:
    return EARLIEST if row.time is None else row.time


def _order(row: EventRow) -> tuple[int, int, str]:
    return EARLIEST if row.time is None else row.time, row.ordinal or 0, row.key
