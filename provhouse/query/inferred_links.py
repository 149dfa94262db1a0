"""Shows a walk the graph with inferred links added, or with all of them taken out.

The walks know nothing of inference. They read through one of the views here, in which the names of one dataset share
their history, and a hand-over is one more read: of the sender, as the send left it, by the event that received it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar, cast

from msgspec.structs import asdict, astuple, replace

from provhouse.graph.address_rows import INPUT, RECEIVED, SENT, AddressRow
from provhouse.graph.base import Graph, chunks
from provhouse.graph.rows import DERIVES, EARLIEST, LATEST, READ, REPLACES, WRITE, ItemEventRow, LinkRow, OtherNameRow
from provhouse.query.backward_walk import Backward
from provhouse.query.context import QueryContext
from provhouse.query.hand_overs import HandOver, HandOvers
from provhouse.query.joined_names import JoinedNames, is_flowfile
from provhouse.query.lane_reader import Stretch
from provhouse.query.retention_boundary import RetentionBoundary
from provhouse.query.timeline import sees_write
from provhouse.query.traversal import Walk
from provhouse.query.windowed_graph import WindowedGraph

AnyWalk = TypeVar("AnyWalk", bound=Walk)
_OtherIds = dict[str, str | None]
"""As `JoinedNames.others` gives them."""


def walk_with_inference(
    context: QueryContext,
    run: Callable[[Graph], AnyWalk],
    inferred: bool = True,
    at_once: str | None = None,
    windows: WindowedGraph | None = None,
) -> AnyWalk:
    """Call `run`, which makes and runs a walk on the graph that it is given, so that the walk follows inferred links.

    Most walks meet none. So the walk is first made on the stored links, and again only if what it reached has any.
    `at_once`, the walk's direction, skips that trial. With `inferred` false, the walk follows only what sources stated.
    That includes symlinks and IRIs, but not the links that a source marked as guessed.

    With `windows`, which `run` must give to its walk, long histories are read in part, and `run` may be called often.
    """
    stored = cast(Graph, windows) if windows else context.graph
    while True:
        walk = _walk_once(context, stored, run, inferred, at_once)
        if not (windows and windows.fetch_more()):
            return walk


def _walk_once(
    context: QueryContext, stored: Graph, run: Callable[[Graph], AnyWalk], inferred: bool, at_once: str | None
) -> AnyWalk:
    if not inferred:
        stated = _StatedGraph(context, stored)
        walk = run(cast(Graph, stated))
        stated.finish(walk)
        return walk
    if at_once:
        return InferredGraph(context, at_once == "backtrack", stored).walk(run)
    walk = run(stored)
    if _is_of_flowfiles_alone(context, walk):
        return walk
    graph = InferredGraph(context, isinstance(walk, Backward), stored)
    return graph.walk(run) if graph.adds_to(walk) else walk


def _is_of_flowfiles_alone(context: QueryContext, walk: Walk) -> bool:
    """Whether a backtrack has already fetched enough to show that it met no other name and no hand-over."""
    if not context.ancestry or walk.gaps:
        return False
    return context.ancestry.lacks_receipts(walk.events) and all(map(is_flowfile, walk.items))


class _GraphView:
    """Passes on to the graph whatever a subclass does not answer itself."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __getattr__(self, name: str) -> Any:
        return getattr(self._graph, name)


class _StatedGraph(_GraphView):
    """The graph with the names that sources joined, and without the reads that their source guessed."""

    def __init__(self, context: QueryContext, stored: Graph) -> None:
        super().__init__(stored)
        self._names = JoinedNames(context.graph, context.link_rules)
        self._boundary = context.retention_boundary
        self._thinned: set[int] = set()

    def histories(self, items: Collection[str], reads: bool = False) -> dict[str, list[ItemEventRow]]:
        self._names.fetch(items)
        others: dict[str, _OtherIds] = {
            item: {other: how for other, how in self._names.others(item).items() if how is None} for item in items
        }
        found = _joint_histories(self._graph, self._boundary, others, reads)
        return {item: [row for row in history if not row.inferred] for item, history in found.items()}

    def links(self, positions: Collection[int], role: int) -> dict[int, list[LinkRow]]:
        found = self._graph.links(positions, role)
        self._thinned.update(position for position, links in found.items() if any(link.inferred for link in links))
        return {position: [link for link in links if not link.inferred] for position, links in found.items()}

    def finish(self, walk: Walk) -> None:
        """An item whose only inputs were guessed is now an origin."""
        for item in list(walk.inner) if self._thinned else ():
            writes = (walk.fetched.timelines[item].item_events[index] for index in walk.touched[item])
            if not any(
                write.position not in self._thinned or any(it.item != item for it in walk.fetched.links[write.position])
                for write in writes
                if write.flags & DERIVES
            ):
                walk.inner.discard(item)


class InferredGraph(_GraphView):
    """The graph with hand-overs and joined names, for a walk in one direction. It stands in for a `Graph`."""

    def __init__(self, context: QueryContext, backward: bool, stored: Graph | None = None) -> None:
        super().__init__(stored or context.graph)
        self._backward = backward
        self._names = JoinedNames(context.graph, context.link_rules)
        self._hand_overs = HandOvers(context)
        self._boundary = context.retention_boundary
        self._transfers: dict[int, list[AddressRow]] = {}
        """By event position: its receipts on the way back, its sends on the way forward."""
        self._looked_up: set[int] = set()
        self._found: dict[AddressRow, list[HandOver]] = {}
        """The hand-overs of each of those that was matched."""

    def adds_to(self, walk: Walk) -> bool:
        """Whether any inferred link touches what a walk on the stored links has reached."""
        if self._names.any_joined(walk.items):
            return True
        transfers = self._transfers_of(walk.events)
        return bool(self._matched(transfers) or (self._backward and self._of_starts(walk)))

    def histories(self, items: Collection[str], reads: bool = False) -> dict[str, list[ItemEventRow]]:
        """As `Graph.histories`, with what happened under the items' other names and, forward, the receipts of sends."""
        self._names.fetch(items)
        others = {item: self._names.others(item) for item in items}
        found = _joint_histories(self._graph, self._boundary, others, reads)
        transfers = self._transfers_of(row.position for rows in found.values() for row in rows if row.role == WRITE)
        if self._backward:
            # A walk asks for a write's inputs only if its flags promise some.
            fed = {each.receipt.position for each in self._matched([it for it in transfers if not it.flags & INPUT])}
            for history in found.values() if fed else ():
                history[:] = [_deriving(row) if row.position in fed else row for row in history]
        elif reads:
            self._add_receipts(found, others, transfers)
        return found

    def links(self, positions: Collection[int], role: int) -> dict[int, list[LinkRow]]:
        """As `Graph.links`, with the items that were handed over among the inputs."""
        found = self._graph.links(positions, role)
        if role == READ and self._backward:
            stated = {(link.position, link.item) for links in found.values() for link in links}
            for (position, item), each in sorted(_last_sends(self._matched(self._transfers_of(positions))).items()):
                if (position, item) not in stated:
                    found[position].append(LinkRow(position, item, READ, sees_write(each.send.position), each.how))
        return found

    def walk(self, run: Callable[[Graph], AnyWalk]) -> AnyWalk:
        """Run a walk on this view. Afterwards its timelines list no hand-over among their reads."""
        walk = run(cast(Graph, self))
        self._tie_in_inputs(walk)
        for timeline in walk.fetched.timelines.values():
            timeline.reads = [read for read in timeline.reads if read.flags >= 0]
        return walk

    def _tie_in_inputs(self, walk: Walk) -> None:
        """Tie in each input that a hand-over explains, such as a folder: the send wrote it, and it is no gap."""
        of_starts = self._of_starts(walk) if isinstance(walk, Backward) and not walk.starts_at_states else []
        if isinstance(walk, Backward):
            walk.run_from_writes([(each.send.item, each.send.position) for each in of_starts])
            walk.inner.update(each.receipt.item for each in of_starts)
        matched = [each for some in self._found.values() for each in some if each.receipt.flags & INPUT]
        depths = {each: depth for each in matched if (depth := self._sender_depth(walk, each)) is not None}
        depths.update(dict.fromkeys(of_starts, 0))
        walk.fetched.fetch_items(each.receipt.item for each in depths)
        for each in sorted(depths, key=lambda it: (depths[it], it.receipt.item, it.how)):
            send, receipt, how = each
            if receipt.item not in walk.items and not walk.admit(receipt.item, depths[each] + 1):
                continue
            if not self._backward:
                walk.reads.setdefault((receipt.position, receipt.item), None)
                walk.inner.add(receipt.item)
            if send.position in walk.events:
                walk.inferred_writes.setdefault((send.position, receipt.item), how)
                walk.causes[receipt.position].append(send.position)
        explained = {(each.receipt.position, each.receipt.item) for each in (*matched, *of_starts)}
        unexplained = {item for position, item in walk.reads if (position, item) not in explained}
        walk.gaps -= {item for _, item in explained} - unexplained

    def _sender_depth(self, walk: Walk, each: HandOver) -> int | None:
        """The depth of the sender, under any of its names, or `None` if the walk did not follow the hand-over."""
        position = each.receipt.position
        if self._backward and (position, each.receipt.item) not in walk.reads:
            return None
        names = (each.send.item, *self._names.others(each.send.item))
        return min((walk.items[name] for name in names if (position, name) in walk.reads), default=None)

    def _of_starts(self, walk: Walk) -> list[HandOver]:
        """A backtrack may start at an input, such as a folder.

        It is then what its last reader found, under any of its names, unless it was overwritten since.
        """
        starts = [item for item, depth in walk.items.items() if not depth and ("/" in item or item in walk.gaps)]
        if not starts:
            return []
        until = LATEST if walk.as_of is None else walk.as_of
        histories = self.histories(starts, True)
        receipts = defaultdict(list)
        for receipt in self._transfers_of(row.position for rows in histories.values() for row in rows):
            if receipt.flags & INPUT and receipt.time <= until:
                receipts[receipt.item].append(receipt)
        last: dict[str, AddressRow] = {}
        for start, history in histories.items():
            overwrites = [row.time for row in history if row.role == WRITE and row.flags & REPLACES]
            since = max((time for time in overwrites if time is not None and time <= until), default=EARLIEST)
            own = [
                each for name in (start, *self._names.others(start)) for each in receipts[name] if each.time >= since
            ]
            if own:
                last[start] = max(own, key=lambda receipt: (receipt.time, receipt.item))
            if walk.windows:
                first = last[start].time if own else since
                later_receipts = Stretch(first, walk.as_of, of_reads=True, only_receipts=True)
                for name in (start, *self._names.others(start)):
                    walk.windows.has_stretch(name, later_receipts)
        self._matched(list(last.values()))
        return [
            each._replace(receipt=receipt._replace(item=start))
            for start, receipt in last.items()
            for each in self._found[receipt]
        ]

    def _add_receipts(
        self, found: dict[str, list[ItemEventRow]], others: dict[str, _OtherIds], sends: list[AddressRow]
    ) -> None:
        by_sender = defaultdict(list)
        for (_, sender), each in _last_sends(self._matched(sends)).items():
            by_sender[sender].append(each)
        positions = list({each.receipt.position for some in by_sender.values() for each in some})
        events = {
            it.position: it for some in chunks(positions) for it in self._graph.event_rows("events_at", events=some)
        }
        for item, history in found.items():
            stated = {row.position for row in history if row.role == READ}
            for send, receipt, how in (each for name in (item, *others[item]) for each in by_sender.get(name, ())):
                if receipt.position not in events:
                    self._boundary.check_period(receipt.time, receipt.time)
                    self._boundary.check_items([receipt.item], reads=True)
                elif receipt.position not in stated:
                    event = astuple(events[receipt.position])
                    history.append(ItemEventRow(*event, item, None, READ, sees_write(send.position), how))  # type: ignore[call-arg]

    def _transfers_of(self, positions: Iterable[int]) -> list[AddressRow]:
        wanted = set(positions)
        for row in self._hand_overs.transfers(wanted - self._looked_up, RECEIVED if self._backward else SENT):
            self._transfers.setdefault(row.position, []).append(row)
        self._looked_up |= wanted
        return [row for position in sorted(self._transfers.keys() & wanted) for row in self._transfers[position]]

    def _matched(self, transfers: list[AddressRow]) -> list[HandOver]:
        """Their hand-overs, less those from an item to itself, which its own history tells."""
        if missing := [row for row in transfers if row not in self._found]:
            self._found.update((row, []) for row in missing)
            found = (self._hand_overs.sends_for if self._backward else self._hand_overs.receipts_for)(missing)
            self._names.fetch(each.receipt.item for each in found)
            for each in found:
                if each.send.item != each.receipt.item and each.send.item not in self._names.others(each.receipt.item):
                    self._found[each.receipt if self._backward else each.send].append(each)
        return [each for row in transfers for each in self._found[row]]


def _joint_histories(
    graph: Graph, boundary: RetentionBoundary, others: dict[str, _OtherIds], reads: bool
) -> dict[str, list[ItemEventRow]]:
    other_ids = {other for some in others.values() for other in some}
    stored = graph.histories({*others, *other_ids}, reads)
    if other_ids:
        boundary.check_items(other_ids, reads)
    return {item: _joint_history(item, others[item], stored) for item in others}


def _joint_history(item: str, others: _OtherIds, stored: dict[str, list[ItemEventRow]]) -> list[ItemEventRow]:
    """The item's own history, and that of its other names."""
    if not others:
        return list(stored[item])
    joint = {(row.position, row.role): row for row in stored[item]}
    for other, reason in sorted(others.items(), key=lambda each: each[1] is not None):
        for row in stored[other]:
            renamed = replace(row, item=item, inferred=f"as {other}, {reason}" if reason else row.inferred)
            joint.setdefault((row.position, row.role), OtherNameRow(**asdict(renamed), other_id=other))
    return list(joint.values())


def _last_sends(hand_overs: list[HandOver]) -> dict[tuple[int, str], HandOver]:
    """By receiving event and sender. A sender's last state includes its earlier ones."""
    ordered = sorted(hand_overs, key=lambda each: (each.send.time, each.send.ordinal or 0, each.how))
    return {(each.receipt.position, each.send.item): each for each in ordered}


def _deriving(row: ItemEventRow) -> ItemEventRow:
    return replace(row, flags=row.flags | DERIVES) if row.role == WRITE else row
