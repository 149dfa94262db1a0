"""The methods of a `Warehouse` that ask about items, their lineage and their states."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from provhouse import results
from provhouse._util import interpreter, times
from provhouse._util.times import Moment
from provhouse.analysis.find import find
from provhouse.errors import StoreError, UsageError
from provhouse.ledger import quarantine
from provhouse.query import search, status, temporal
from provhouse.query.context import QueryContext, check_page
from provhouse.query.lineage import few_ids, lineage
from provhouse.warehouse.base import WarehouseBase


class QuestionMethods(WarehouseBase):
    """From `status` and `find` to `backtrack` and `events`."""

    def status(self) -> results.Status:
        """How much is stored, how far the graph is behind the ledger, and which events each source lacks.

        It answers while the graph is down, with a warning.
        """
        return self.stores.status()

    def overview(self) -> results.Overview:
        """The volume of events by hour, component and type, and the items passed between components."""
        return status.overview(self.context(), self.stores.columns)

    def quarantine(self, limit: int = 100, offset: int = 0) -> results.Quarantine:
        """The input that was rejected, each piece with its place and the reason."""
        check_page(limit, offset)
        return quarantine.listing(self.ledger.state, self.settings.zone, limit, offset)

    def find(
        self,
        text: str | None = None,
        *,
        where: Mapping[str, Any] | Iterable[str] | None = None,
        uri: str | None = None,
        component: str | None = None,
        type: str | None = None,
        pipeline: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        near: str | Sequence[float] | None = None,
        within: str | float = "20km",
        limit: int = 100,
        offset: int = 0,
        outcome: str | None = None,
        as_of: Moment | None = None,
    ) -> results.Items:
        """The items that meet every condition.

        `text` is any attribute's value, a part of an id, or the start of a name or a transit URI, and `uri` the start
        of a transit URI alone. `where` gives attribute values that an item had at some time: a dictionary, or
        conditions such as `["amount>=100", "country!=NL", "filename~*.csv"]`.
        `component`, `type`, `pipeline`, `start` and `end`
        describe an event that touched it. `near` is a latitude and longitude, and `within` a distance from there,
        such as `500m`. `outcome` is `lost`, `delivered`, `continued`, `discarded` or `held`, now or `as_of` a time.
        """
        check_page(limit, offset)
        context = self.context().summarising()
        chosen = context.selection(*times.parse_period(start, end, context.zone), pipeline, component, type)
        return find(
            self.stores,
            context,
            chosen,
            text=text,
            where=where,
            uri=uri,
            near=near,
            within=within,
            outcome=outcome,
            as_of=context.time(as_of),
            limit=limit,
            offset=offset,
        )

    def show(self, item: str, *, as_of: Moment | None = None, limit: int = 100, offset: int = 0) -> results.Item:
        """One item's attributes and its latest events, now or `as_of` a time. `offset` counts back from the latest."""
        check_page(limit, offset)
        context = self.context().summarising()
        return search.show(context, item, context.time(as_of), limit, offset)

    def backtrack(
        self,
        item: str | Iterable[str] | None = None,
        *,
        depth: int | None = None,
        as_of: Moment | None = None,
        limit: int = 0,
        attributes: bool = True,
        latest: bool = False,
        event: str | None = None,
        inferred: bool = True,
    ) -> results.Lineage:
        """Everything that an item, or several, came from.

        It goes at most `depth` steps, stops at `limit` items, and leaves out what happened after `as_of`. Without
        `attributes` the ledger is not read, which is quicker. With `latest`, only each dataset's last run is followed.
        Without `inferred`, it follows no hand-over, other name or guessed link. With `event`, it starts from the
        states that the event with that id wrote: those of the items given, or all of them.
        """
        return self._lineage(
            "backtrack", item, depth, as_of, limit, attributes, latest=latest, event=event, inferred=inferred
        )

    def impact(
        self,
        item: str | Iterable[str] | None = None,
        *,
        depth: int | None = None,
        as_of: Moment | None = None,
        limit: int = 0,
        attributes: bool = True,
        written_at: Moment | None = None,
        event: str | None = None,
        inferred: bool = True,
    ) -> results.Lineage:
        """Everything that an item, or several, affected.

        With `written_at`, only the state written at that time is followed; `NotFoundError` names the nearest writes
        if there was none. The other arguments are those of `backtrack`.
        """
        time = None if written_at is None else times.parse_argument(written_at, self.settings.zone)
        return self._lineage(
            "impact", item, depth, as_of, limit, attributes, written_at=time, event=event, inferred=inferred
        )

    def state(
        self,
        at: Moment = "now",
        *,
        pipeline: str | None = None,
        component: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> results.State:
        """The items written by a time and not ended by then. The filters go by each item's last write."""
        check_page(limit, offset)
        time = times.parse_argument(at, self.settings.zone)
        context = self.context().summarising()
        with suppress(StoreError):
            # This only makes the answer quicker, so a graph that cannot be written gives it too.
            self.stores.projector.when_idle()
        return temporal.state(context, time, context.selection(None, None, pipeline, component), limit, offset)

    def diff(
        self,
        start: Moment,
        end: Moment = "now",
        *,
        pipeline: str | None = None,
        component: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> results.Diff:
        """What takes the state at `start` to the state at `end`. `limit` holds for each of the four lists."""
        check_page(limit, offset)
        context = self.context().summarising()
        chosen = context.selection(*times.parse_period(start, end, context.zone), pipeline, component)
        return temporal.diff(context, chosen, limit, offset)

    def events(
        self,
        start: Moment | None = None,
        end: Moment | None = None,
        *,
        pipeline: str | None = None,
        component: str | None = None,
        type: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> results.Events:
        """The events from `start` to `end`, both included, oldest first."""
        check_page(limit, offset)
        context = self.context().summarising()
        chosen = context.selection(*times.parse_period(start, end, context.zone), pipeline, component, type)
        return temporal.events(context, chosen, limit, offset)

    def _lineage(
        self,
        direction: str,
        item: str | Iterable[str] | None,
        depth: int | None,
        as_of: Moment | None,
        limit: int,
        attributes: bool,
        **options: Any,
    ) -> results.Lineage:
        check_page(limit)
        if item is None and options["event"] is None:
            raise UsageError("give an item, or an event to start from")
        item = [] if item is None else item
        items = list(item) if not isinstance(item, str) and isinstance(item, Iterable) else [item]

        def answer(context: QueryContext) -> results.Lineage:
            context.summarising()
            return lineage(context, direction, items, depth, context.time(as_of), limit, attributes, **options)

        with interpreter.rare_collections():
            # A walk of a given depth would use little of what is fetched ahead.
            if direction == "backtrack" and depth is None:
                return self.stores.with_ancestry(few_ids(items), answer)
            return answer(self.context())
