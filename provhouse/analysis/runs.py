"""`runs`: the runs of jobs, with their status, duration, SQL, error, parent and failed data-quality checks.

The columns choose the runs, and the ledger's own messages describe those on the page.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, get_args

import msgspec
from msgspec import Struct

from provhouse._util import cancellation, times
from provhouse.analysis.frame_runs import RunStep, run_called, run_step, stored_steps
from provhouse.errors import NotFoundError, UsageError
from provhouse.formats import frame_items, openlineage, openlineage_runs
from provhouse.formats.openlineage import facet
from provhouse.formats.openlineage_history import parent_of
from provhouse.graph import part_summaries
from provhouse.graph.base import chunks
from provhouse.graph.rows import EARLIEST, LATEST
from provhouse.graph.side_index import SideIndex
from provhouse.ledger import merge
from provhouse.ledger.corrections import corrected
from provhouse.ledger.entries import Entry
from provhouse.ledger.run_standing import ENDINGS, messages, standing
from provhouse.ledger.run_standing import RunStatus as RunStatus
from provhouse.query.context import QueryContext, plain
from provhouse.query.frames.resolver import row_graph
from provhouse.query.joined_names import JoinedNames
from provhouse.results import Result
from provhouse.stores import Stores

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_RUNS_AT_ONCE = 500


class RunDataset(Struct):
    """An input or output of a run, with the rows and bytes that the run reported for it."""

    id: str
    rows: int | None = None
    bytes: int | None = None


class FailedCheck(Struct):
    """A data-quality check that did not pass."""

    name: str
    dataset: str | None
    column: str | None
    severity: str | None
    expected: Any
    actual: Any


class ParentRun(Struct):
    """The run that started another."""

    id: str
    job: str


class JobRun(Struct, kw_only=True):
    """One execution of a job."""

    id: str
    """OpenLineage's `runId`, or else the event's id."""
    event: str
    """The event's id, which `impact(event=...)` takes."""
    job: str
    job_name: str
    pipeline: str | None
    status: RunStatus
    """`running` until an end is reported; `unknown` if the messages that would tell were erased."""
    start: str | None
    end: str | None
    duration: float | None
    """In seconds, if both the start and the end were reported."""
    sql: str | None = None
    error: str | None = None
    parent: ParentRun | None = None
    checks: int = 0
    """How many data-quality checks it reported, passed or not."""
    failed_checks: list[FailedCheck] = []
    inputs: list[RunDataset] = []
    outputs: list[RunDataset] = []
    steps: list[RunStep] = []
    """Those of a pandas run, with the rows in and out of each."""


class JobRuns(Result):
    """The answer of `runs`: a page of the `total` runs, the latest first."""

    runs: list[JobRun]
    total: int
    truncated: bool

    def _rows(self) -> list[dict[str, Any]]:
        return list(msgspec.to_builtins(self.runs))


def runs(
    stores: Stores,
    job: str | None = None,
    *,
    dataset: str | None = None,
    status: str | None = None,
    parent: str | None = None,
    pipeline: str | None = None,
    start: times.Moment | None = None,
    end: times.Moment | None = None,
    limit: int = 100,
    offset: int = 0,
) -> JobRuns:
    """A page of the runs that meet every condition of `Warehouse.runs`."""
    if status is not None and status not in get_args(RunStatus):
        raise UsageError(f"unknown status {status!r}; use {', '.join(get_args(RunStatus))}")
    context = stores.context()
    period = context.selection(*times.parse_period(start, end, context.zone), pipeline, None)
    conditions = ["main"]
    values: list[Any] = []

    def require(condition: str, *parameters: Any) -> None:
        conditions.append(condition)
        values.extend(parameters)

    if (period.start, period.end) != (EARLIEST, LATEST):
        require("time_us >= ? AND least(start_us, time_us) <= ?", period.start, period.end)
    if pipeline:
        require("pipeline = ?", period.pipeline)
    if dataset:
        rows_of_frames = row_graph(context)
        is_of_rows = rows_of_frames is not None and dataset in rows_of_frames.names
        item = frame_items.rows_item(dataset) if is_of_rows else context.resolve(dataset)
        joined = JoinedNames(context.graph, context.link_rules)
        joined.fetch([item])
        names = [item, *joined.others(item)]
        # A run that names a version reads the item `DATASET@VERSION`.
        touched = "SELECT position FROM links WHERE list_has_any(?, [item, regexp_replace(item, '@[^/@]*$', '')])"
        # The steps of a pandas run have the ids RUN/N.
        by_step = (
            f"SELECT regexp_replace(event, '/[0-9]+$', '') FROM stored_rows WHERE type = ? AND position IN ({touched})"
        )
        require(f"(position IN ({touched}) OR event IN ({by_step}))", names, frame_items.STEP_OPERATION, names)
    if jobs := _jobs_called(context, job) if job else []:
        require("component IN (SELECT unnest(?))", jobs)
    elif job:
        require("(ends_with(event, ?) OR event = ?)", f"/{job.strip().lower()}", f"id:{run_called(context, job)}")
    # A component that reports no runs of its own, such as a Python step, has one for each of its events.
    if jobs or dataset:
        require("type NOT IN ('column', 'version', 'dataset', 'job', ?)", frame_items.STEP_OPERATION)
    else:
        require("type IN ('run', ?)", frame_items.RUN_OPERATION)
    with stores.columns.connect(context.warnings) as database:
        exists = f"SELECT 1 FROM stored_rows WHERE {' AND '.join(conditions)} LIMIT 1"
        if job and not jobs and not database.execute(exists, values).fetchall():
            raise NotFoundError(f"no job or run is called {job!r}; `provhouse runs` lists those of all jobs")
        if status:
            require("run_status = ?", status)
        if parent:
            require("starts_with(parent_run, ?)", parent.strip().lower())
        chosen = f"SELECT position FROM stored_rows WHERE {' AND '.join(conditions)}"
        ordered = f"{chosen} ORDER BY least(start_us, time_us) DESC NULLS LAST, event"
        total = database.execute(f"SELECT count(*) FROM ({chosen})", values).fetchall()[0][0]
        rows = database.execute(f"{ordered} LIMIT {limit or 'ALL'} OFFSET {offset}", values).fetchall()
        positions = [position for (position,) in rows]
        shown = [run for _, run in _read(context, positions)]
        _add_statements(context, database, shown)
    return JobRuns(shown, total, offset + len(shown) < total, warnings=context.warnings)


def _jobs_called(context: QueryContext, job: str) -> list[str]:
    """The components with this id or name, with or without the namespace; failing that, those that contain it."""
    wanted = plain(job).strip()
    names = {id: (id, context.component_name(id)) for id in context.components}
    exact = [id for id, spellings in names.items() if wanted in spellings or id.endswith(f"/{wanted}")]
    return exact or [id for id, spellings in names.items() if any(wanted.lower() in it.lower() for it in spellings)]


def _read(context: QueryContext, positions: Sequence[int]) -> Iterator[tuple[int, JobRun]]:
    for some in chunks(list(positions), _RUNS_AT_ONCE):
        cancellation.check()
        # A streaming job sends a message every few seconds, of which a summary keeps those that count.
        kept = {}
        for position, summary in part_summaries.read(SideIndex(context.graph), some).items():
            parts = [] if summary.is_wide else part_summaries.kept_entries(context.ledger, position, summary)
            if parts and parts[0].key.startswith("openlineage:"):
                kept[position] = parts
        stored = context.ledger.entries_for_events([position for position in some if position not in kept])
        entries = merge.by_event(corrected(context.ledger, chain(stored, *kept.values())))
        yield from ((position, _run(context, entries[position])) for position in some)


def _run(context: QueryContext, entries: Sequence[Entry]) -> JobRun:
    event = merge.merged(entries)
    key = entries[0].key
    run = JobRun(
        id=key,
        event=key,
        job=event.component,
        job_name=context.component_name(event.component),
        pipeline=event.pipeline,
        status=standing(entries, event).status,
        start=None,
        end=None,
        duration=None,
        inputs=[RunDataset(read.item) for read in event.reads],
        outputs=[RunDataset(write.item) for write in event.writes],
    )
    start = event.start
    end = event.time
    if key.startswith("openlineage:"):
        run.id = key.rpartition("/")[2]
        start, end = _describe(run, entries)
    elif event.failed:
        details = [each.details for entry in entries for each in entry.open_contents() if each and each.details]
        run.error = max(details, default=None)
    if event.operation == frame_items.RUN_OPERATION:
        run.id = key.removeprefix("id:")
        if not any(entry.part == frame_items.RUN_END for entry in entries):
            end = None
        _add_steps(context, run)
    run.start = context.iso(start)
    run.end = context.iso(end)
    if start is not None and end is not None and start <= end:
        run.duration = (end - start) / times.SECOND
    return run


def _add_steps(context: QueryContext, run: JobRun) -> None:
    """A pandas run's datasets are the frames that it tracked and output."""
    run.steps = [run_step(step) for step in stored_steps(context, run.id)]
    named = [
        (step.operation, RunDataset(frame_items.rows_item(step.name), step.rows_out)) for step in run.steps if step.name
    ]
    run.inputs = [dataset for operation, dataset in named if operation == "track"]
    run.outputs = [dataset for operation, dataset in named if operation == "output"]


def _describe(run: JobRun, entries: Sequence[Entry]) -> tuple[int | None, int | None]:
    """Fill in what a run's OpenLineage messages say, later ones over earlier. Returns its start and its end."""
    first_times: dict[str, int | None] = {}
    last_times: dict[str, int | None] = {}
    checks: dict[tuple[str | None, str | None, str], FailedCheck | None] = {}
    for event_type, time, message, used in filter(None, messages(entries)):
        first_times.setdefault(event_type, time)
        last_times[event_type] = time
        run_facets = message.run.facets if message.run else None
        if sql := facet(message.job.facets if message.job else None, "sql", openlineage_runs.Sql):
            run.sql = sql.query
        if failure := facet(run_facets, "errorMessage", openlineage.Failure):
            run.error = failure.message
        if parent := parent_of(message):
            run.parent = ParentRun(parent.run.run_id.lower(), parent.job.id)
        _add_volumes(run.inputs, used.inputs, "inputStatistics")
        _add_volumes(run.outputs, used.outputs, "outputStatistics")
        for dataset, check in openlineage_runs.checks(used, run_facets):
            name = check.name or check.assertion or "unnamed"
            id = dataset.id if dataset else None
            failed = FailedCheck(name, id, check.column, check.severity, check.expected, check.actual)
            # Checks of one sort on one column may share a name, and one that passed must not hide another.
            checks[id, check.column, name] = checks.get((id, check.column, name)) if check.success else failed
    run.checks = len(checks)
    run.failed_checks = [check for check in checks.values() if check]
    ending = next((each for each in ENDINGS if each in last_times), None)
    return first_times.get("START"), last_times[ending] if ending else None


def _add_volumes(views: list[RunDataset], datasets: list[openlineage_runs.UsedDataset] | None, name: str) -> None:
    for dataset in datasets or ():
        statistics = facet(dataset.output_facets or dataset.input_facets, name, openlineage.Statistics)
        for view in views:
            if statistics and dataset.id in (view.id, view.id.rpartition("@")[0]):
                view.rows = statistics.row_count
                view.bytes = statistics.size


def _add_statements(context: QueryContext, database: "DuckDBPyConnection", shown: list[JobRun]) -> None:
    """With structured logs, dbt reports a model's SQL in child runs, one for each statement: `MODEL.sql.N`."""
    lacking = {run.id: run for run in shown if run.sql is None}
    children = database.execute(
        r"""SELECT position FROM stored_rows
        WHERE main AND type = 'run' AND regexp_matches(component, '\.sql\.\d+$')
            AND regexp_extract(lower(details), 'part of run (\S+) of', 1) IN (SELECT unnest(?::VARCHAR[]))
        ORDER BY start_us, length(component), component""",
        [list(lacking)],
    ).fetchall()
    for _, child in _read(context, [position for (position,) in children]):
        if child.sql and child.parent and (run := lacking.get(child.parent.id)):
            run.sql = f"{run.sql};\n{child.sql.strip()}" if run.sql else child.sql.strip()
