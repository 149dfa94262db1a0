"""The methods of a `Warehouse` that analyse, query or export its history. Each imports its code when called."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from provhouse import results
from provhouse._util import times
from provhouse._util.times import Moment
from provhouse.errors import NotFoundError
from provhouse.query.context import check_page, plain
from provhouse.warehouse.base import WarehouseBase

if TYPE_CHECKING:
    from provhouse.analysis.causes.results import Explanation
    from provhouse.analysis.changes import Changes
    from provhouse.analysis.compare import Comparison
    from provhouse.analysis.datasets import Datasets
    from provhouse.analysis.latency_results import Latency
    from provhouse.analysis.reconcile.results import Reconciliation
    from provhouse.analysis.runs import JobRuns
    from provhouse.columns.conditions import Where
    from provhouse.export import Exported


class AnalysisMethods(WarehouseBase):
    """From `changes` and `explain` to `cypher`, `sql` and `export`."""

    def changes(
        self,
        start: Moment | None = None,
        end: Moment | None = None,
        *,
        component: str | None = None,
        kind: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> "Changes":
        """The changes to NiFi's flow from `start` to `end`, oldest first. `kind` is such as `edited` or `stopped`."""
        from provhouse.analysis.changes import changes

        return changes(self.stores, start, end, component, kind, limit, offset)

    def compare(self, a: str, b: str, *, limit: int = 100) -> "Comparison":
        """Where the histories of two items part, and how their attributes differ there.

        Of two pandas runs, it gives the `steps` that differ, the `inputs` whose rows changed, and the `outputs` with
        the changed input rows behind each changed row. `limit` bounds the rows that are listed of each name.
        """
        from provhouse.analysis.compare import compare

        check_page(limit)
        return compare(self.stores, a, b, limit)

    def reconcile(
        self,
        item: str | None = None,
        *,
        start: Moment | None = None,
        end: Moment | None = None,
        as_of: Moment | None = None,
        key: str | None = None,
        destination: str | None = None,
        limit: int = 1000,
    ) -> "Reconciliation":
        """What became of the records of an item, or of all that came in from `start` to `end`, now or `as_of` a time.

        With `key`, an attribute, and `destination`, a component, it counts the key's values by whether they arrived
        there, and how often. `limit` bounds each list of records.
        """
        from provhouse.analysis.reconcile.answer import reconcile

        check_page(limit)
        context = self.context()
        first, last = times.parse_period(start, end, context.zone)
        return reconcile(
            self.stores,
            context,
            item,
            start=first,
            end=last,
            as_of=context.time(as_of),
            key=key,
            destination=destination,
            limit=limit,
        )

    def explain(
        self,
        item: str | Iterable[str] | None = None,
        *,
        where: "Where | None" = None,
        outcome: str | None = None,
        uri: str | None = None,
        component: str | None = None,
        type: str | None = None,
        pipeline: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        near: str | Sequence[float] | None = None,
        within: str | float = "20km",
    ) -> "Explanation":
        """What sets some items apart from the others that passed the same way, as ranked `causes`.

        Name the items, or choose them by the conditions of `find`, such as `outcome="lost"`, or do both.
        """
        from provhouse.analysis.explain import choose, explain

        context = self.context()
        events = context.selection(*times.parse_period(start, end, context.zone), pipeline, component, type)
        choice = choose(self.stores, context, events, item, where, outcome, uri=uri, near=near, within=within)
        return explain(self.stores, context, choice)

    def latency(
        self,
        *,
        start: Moment | None = None,
        end: Moment | None = None,
        pipeline: str | None = None,
        component: str | None = None,
        every: str | None = None,
    ) -> "Latency":
        """How long items waited for each component and how long it took, with slowdowns, backlogs and retry storms.

        `every`, such as `5m`, is the length of each of a component's `periods`.
        """
        from provhouse.analysis.latency import latency

        context = self.context()
        chosen = context.selection(*times.parse_period(start, end, context.zone), pipeline, component)
        return latency(self.stores, context, chosen, every)

    def datasets(
        self,
        name: str | None = None,
        *,
        kind: str | None = None,
        start: Moment | None = None,
        as_of: Moment | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> "Datasets":
        """The tables and places, each with its writers, readers and volume, and the map that joins them to jobs.

        `name` is a short name or a part of an id. Only the events from `start` up to `as_of` count.
        """
        from provhouse.analysis.datasets import datasets

        check_page(limit, offset)
        return datasets(self.stores, name, kind=kind, start=start, as_of=as_of, limit=limit, offset=offset)

    def runs(
        self,
        job: str | None = None,
        *,
        dataset: str | None = None,
        status: str | None = None,
        parent: str | None = None,
        pipeline: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> "JobRuns":
        """Runs, the latest first, each with its status, duration, SQL, error, parent and failed data-quality checks.

        `job` is a job's name, a part of it, or a run's id. `dataset` keeps the runs that read or wrote one, and
        `parent` those that a run started. `status` is `running`, `completed`, `failed`, `aborted` or `unknown`.
        """
        from provhouse.analysis.runs import runs

        check_page(limit, offset)
        return runs(
            self.stores,
            job,
            dataset=dataset,
            status=status,
            parent=parent,
            pipeline=pipeline,
            start=start,
            end=end,
            limit=limit,
            offset=offset,
        )

    def entries(self, event: str) -> list[dict[str, Any]]:
        """The ledger's own entries for an event's id. Raises `NotFoundError` if no event has it."""
        if found := self.ledger.with_keys([plain(event)]):
            return [entry.to_dict() for entry in found]
        raise NotFoundError(f"no event has the id {event!r}")

    def cypher(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        limit: int | None = None,
        timeout: float | None = None,
        refresh: bool | None = None,
    ) -> results.Table:
        """Run a read-only Cypher query, with `parameters` as the values of its `$names`.

        `limit` (rows) and `timeout` (seconds) default to the settings under `[limits]`. The embedded graph is
        queried through a snapshot, which `refresh=True` brings up to date first.
        """
        from provhouse import cypher

        context = self.context()
        context.retention_boundary.check_period()
        table = cypher.run(self.stores, query, parameters, limit=limit, timeout=timeout, refresh=refresh)
        table.warnings = list(dict.fromkeys(table.warnings + context.warnings))
        return table

    def sql(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> results.Table:
        """Run one read-only SQL query, in DuckDB's dialect, on the views `events`, `items` and `links`.

        `parameters` gives the values of its `$names`. `limit` (rows) and `timeout` (seconds) default to the settings
        under `[limits]`. `DESCRIBE events` lists a view's columns.
        """
        from provhouse import sql

        return sql.run(self.stores, query, parameters, limit, timeout)

    def export(
        self,
        out: Any,
        *,
        format: str | None = None,
        item: str | Iterable[str] | None = None,
        event: str | None = None,
        direction: str = "backtrack",
        depth: int | None = None,
        as_of: Moment | None = None,
        datasets: bool = False,
    ) -> "Exported":
        """Write the lineage of some items, or the whole warehouse, to a path or a binary file.

        `format` is as for `provhouse export`, such as `prov-json`, `svg` or `csv`. With an `item`, `direction` is
        `backtrack`, `impact` or `both`, and `event` is as for `backtrack`. With `datasets`, it writes their map, as
        `openlineage` or `svg`.
        """
        from provhouse import export

        return export.write(
            self.stores,
            out,
            format=format,
            item=item,
            event=event,
            direction=direction,
            depth=depth,
            as_of=as_of,
            datasets=datasets,
        )
