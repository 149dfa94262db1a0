"""The warehouse: one ledger, one graph, and every question under the name of its command."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from provhouse import results
from provhouse._util import times
from provhouse._util.times import Moment
from provhouse.analysis.find import find
from provhouse.errors import NotFoundError, StoreError, UsageError
from provhouse.graph.base import Graph
from provhouse.intake.group_commit import GroupCommit
from provhouse.intake.pipeline import Ingestion, OnProgress, check_arguments
from provhouse.ledger import quarantine
from provhouse.ledger.base import Ledger
from provhouse.maintenance.require_warehouse import require_warehouse
from provhouse.maintenance.retention import EVERY_SECONDS, Retention, trim, trimming
from provhouse.query import search, status, temporal
from provhouse.query.context import QueryContext, check_page, plain
from provhouse.query.lineage import few_ids, lineage
from provhouse.settings import Settings
from provhouse.stores import OnCount, Stores

if TYPE_CHECKING:
    from provhouse.analysis.causes.results import Explanation
    from provhouse.analysis.changes import Changes
    from provhouse.analysis.compare import Comparison
    from provhouse.analysis.datasets import Datasets
    from provhouse.analysis.latency_results import Latency
    from provhouse.analysis.reconcile.results import Reconciliation
    from provhouse.analysis.runs import JobRuns
    from provhouse.audit.proofs import Proof
    from provhouse.audit.results import Checkpoint, Verification
    from provhouse.audit.verifier import Against
    from provhouse.columns.conditions import Where
    from provhouse.export import Exported
    from provhouse.maintenance.replay import Replay
    from provhouse.maintenance.results import Copied, Diagnosis, Packed
    from provhouse.maintenance.rule_changes import RulesInForce
    from provhouse.privacy.results import Erased, Subject


class Warehouse:
    """One ledger and one graph, with a method for each command. `provhouse.open()` makes one.

    Threads may share it, and the stores are reached when first needed. Use it in a `with` block, or call `close`.

    An item is named by its id, or by enough of the id's start to tell it; `NotFoundError` says that there is none.
    A time is a `datetime`, or text such as `2026-01-05T10:00Z`, `now` or `-2h`. `limit` and `offset` choose a page
    of an answer, and a `limit` of 0 is no limit. An answer's `warnings` say what may make it incomplete.
    """

    def __init__(self, settings: Settings, _stores: tuple[Ledger, Graph] | None = None) -> None:
        self.settings = settings
        self.stores = Stores(settings, _stores, owner=self)
        self.ledger = self.stores.ledger
        self.graph = self.stores.graph
        self.projector = self.stores.projector
        self.writer = self.stores.writer
        self._group_commit = GroupCommit(self.writer)

    @classmethod
    def in_memory(cls, settings: Settings) -> Self:
        """A warehouse that writes nothing to disk."""
        from provhouse.graph.sqlite import SqliteGraph
        from provhouse.ledger.sqlite import SqliteLedger

        return cls(replace(settings, ledger=None, graph=None), (SqliteLedger(None), SqliteGraph(None)))

    def ingest(
        self,
        *locations: str | Path,
        follow: bool = False,
        pipeline: str | None = None,
        since: Moment | None = None,
        dry_run: bool = False,
        stop: threading.Event | None = None,
        on_progress: OnProgress | None = None,
        source: str | None = None,
        **options: Any,
    ) -> results.Ingested:
        """Read files, folders and URLs into the warehouse, and count what was stored, duplicate and rejected.

        Input that cannot be read goes to the quarantine, and the rest goes in. With `follow`, reading goes on until
        `stop` is set. `pipeline` labels the events, `since` leaves out older ones, and `dry_run` stores nothing.
        For files that are a passing copy, `source` is the name to record in place of their folder. `options`, such as
        `flow`, go to the sources.
        """
        check_arguments(locations, options)
        start = None if since is None else times.parse_argument(since, self.settings.zone)
        given = {name: value for name, value in options.items() if value is not None}
        label = plain(pipeline) if pipeline else None
        on_progress = on_progress if dry_run else trimming(self.stores, on_progress, EVERY_SECONDS)
        stop = stop or threading.Event()
        name = plain(source) if source else None
        ingestion = Ingestion(self.writer, follow, label, start, dry_run, stop, on_progress, given, name)
        result = ingestion.run([os.path.expanduser(location) for location in locations])
        if result.stored and not dry_run and not self.writer.background_projector.error:
            status.note_counts(self.projector)
            trim(self.stores)
        return result

    def add(
        self,
        documents: Any,
        *,
        format: str | None = None,
        origin: str = "api",
        pipeline: str | None = None,
        live: bool = False,
        on_progress: Callable[[results.Ingested], None] | None = None,
    ) -> results.Ingested:
        """Store one JSON document or several, durably. With `live`, an assertion with no time gets the present.

        Many documents are stored in several commits. After each, `on_progress` gets the result so far.
        """
        return self._group_commit.add(documents, format, origin, pipeline, live, on_progress)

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

    def verify(
        self,
        against: "Against" = None,
        *,
        key: str | Path | None = None,
        graph: bool = True,
        on_progress: OnCount = None,
    ) -> "Verification":
        """Check the ledger against its hashes and the checkpoints given, and the graph against the ledger.

        `key` is the public key to trust. `graph=False` leaves the graph out. Damage is reported in the answer.
        """
        from provhouse.audit import verifier

        require_warehouse(self.ledger, "verify")
        return verifier.verify(self.stores, against, key, graph, on_progress)

    def checkpoint(self) -> "Checkpoint":
        """Sign the ledger as it is now. Kept elsewhere, the checkpoint lets `verify` detect a later rewrite."""
        from provhouse.audit import checkpoints

        require_warehouse(self.ledger, "sign")
        return checkpoints.make(self.stores).result()

    def prove(self, item: str, *, contents: bool = True) -> "Proof":
        """An item's lineage, with the proofs that its events are in the ledger.

        Without `contents`, the proof leaves out attributes and whatever else may be personal.
        """
        from provhouse.audit import proofs

        require_warehouse(self.ledger, "prove")
        return proofs.prove(self.stores, item, contents)

    def key(self, *, rotate: bool = False) -> str:
        """The public key; with `rotate`, that of a new private key."""
        from provhouse.audit import keys

        if rotate:
            require_warehouse(self.ledger, "make a new key for")
            keys.rotate(self.stores)
        return keys.public_key(self.stores)

    def subject(self, id: str) -> "Subject":
        """What was done with one person's data, as that person may see it."""
        from provhouse.privacy import access_report

        return access_report.view(self.stores, id)

    def erase(self, subject: str | Sequence[str], *, yes: bool = False) -> "Erased":
        """What erasing a person, or several in one pass, would take away. With `yes`, it is taken away for good."""
        from provhouse.privacy import erase

        require_warehouse(self.ledger, "erase")
        return erase.erase(self.stores, subject, yes)

    def replay(
        self,
        item: str | Iterable[str] = (),
        *,
        where: Mapping[str, Any] | Iterable[str] | None = None,
        component: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        at: str | None = None,
        again: bool = False,
        yes: bool = False,
    ) -> "Replay":
        """Which lost items NiFi can replay. With `yes`, it is asked to.

        Give ids, or conditions as for `find`. `at` names an earlier component to replay from, and `again` includes
        items that were replayed before.
        """
        from provhouse.maintenance.replay import replay

        named = [item] if isinstance(item, str) else list(item)
        has_conditions = bool(where or component or start or end)
        if bool(named) == has_conditions:
            raise UsageError("choose the items to replay by id, or by conditions such as --where, but not both")
        context = self.context()
        ids = list(dict.fromkeys(map(context.resolve, named)))
        if has_conditions:
            found = self.find(where=where, component=component, start=start, end=end, limit=0)
            ids = [each.id for each in found.items]
            context.warnings += [warning for warning in found.warnings if warning not in context.warnings]
        return replay(self.stores, context, ids, has_conditions, at, again, yes)

    def catch_up(self, on_progress: OnCount = None) -> None:
        """Bring the graph up to the ledger, however far behind it is."""
        self.stores.catch_up(on_progress)

    def rules(self) -> "RulesInForce":
        """The `index` and `subjects` rules in force, whichever process's settings brought them."""
        from provhouse.maintenance import rule_changes

        return rule_changes.in_force(self.stores)

    def withdraw_rule(self, kind: Literal["index", "subject"], attribute: str, *, yes: bool = False) -> "RulesInForce":
        """End a rule for all history, and give those that remain. A subject rule needs `yes`."""
        from provhouse.maintenance import rule_changes

        return rule_changes.withdraw(self.stores, kind, attribute, yes)

    def rebuild(self, on_progress: OnCount = None) -> results.Status:
        """Empty the graph and make it again from the ledger. `catch_up` finishes a rebuild that was interrupted."""
        from provhouse.maintenance.rebuild import rebuild

        rebuild(self.stores, on_progress)
        return self.status()

    def pack(self, on_progress: OnCount = None) -> "Packed":
        """Compress a warehouse of an earlier release, and give the space back. It goes on after an interruption."""
        from provhouse.maintenance.pack import pack

        return pack(self.stores, on_progress)

    def backup(self, out: str | Path, *, secrets: str | Path | bool = True, on_progress: OnCount = None) -> "Copied":
        """Copy the ledger into the new folder `out`.

        The secrets go with it if `secrets` is true, to a folder of their own if it is a path, and nowhere if it is
        false.
        """
        from provhouse.maintenance.backup import backup

        return backup(self.stores, out, secrets, on_progress)

    def restore(
        self, backup: str | Path, *, secrets: str | Path | None = None, on_progress: OnCount = None
    ) -> "Copied":
        """Fill this empty warehouse from a backup. `secrets` is their folder, if they were saved apart."""
        from provhouse.maintenance.backup import restore

        return restore(self.stores, backup, secrets, on_progress)

    def migrate(self, *, ledger: str | None = None, graph: str | None = None, on_progress: OnCount = None) -> "Copied":
        """Copy the warehouse to other stores, each a URL or `embedded`. This object stays on the old ones."""
        from provhouse.maintenance import migrate

        return migrate.migrate(self.stores, ledger, graph, on_progress)

    @property
    def retention(self) -> Retention:
        """`retention()` says what the graph holds; `retention.apply`, `.load` and `.release` change that."""
        return Retention(self.stores)

    def doctor(self) -> "Diagnosis":
        """Check the settings, stores, versions and disk."""
        from provhouse.maintenance import doctor

        return doctor.examine(self.stores)

    def close(self) -> None:
        """Finish the graph's pending work and release the stores. Closing twice is harmless."""
        self.stores.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def context(self) -> QueryContext:
        """What one question works with. Not public."""
        return self.stores.context()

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
        # A walk of a given depth would use little of what is fetched ahead.
        looks_ahead = direction == "backtrack" and depth is None
        with self.stores.ancestry_context(few_ids(items)) if looks_ahead else nullcontext(self.context()) as context:
            context.summarising()
            return lineage(context, direction, items, depth, context.time(as_of), limit, attributes, **options)
