"""Answers `reconcile`: chooses where to start, runs a walk, and counts and describes the fates."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy

from provhouse._util import times
from provhouse._util.text import counted
from provhouse.columns.database import narrow
from provhouse.columns.outcomes import FRAMES_LEFT_OUT
from provhouse.columns.views import literal
from provhouse.errors import UsageError
from provhouse.graph.rows import EARLIEST, LATEST
from provhouse.ledger import coverage
from provhouse.outcome import Outcome
from provhouse.query.context import QueryContext, plain
from provhouse.query.frames.resolver import row_graph
from provhouse.query.outcomes import described
from provhouse.stores import Stores

from . import by_key, flow_tables, reach
from .by_record import RecordWalk
from .fates import Fates
from .flow_tables import LOOK_UP
from .item_flow import HELD, LOST, ItemFlow
from .parts import parts
from .results import MissingEvents, ReasonCount, Reconciliation, RecordFate

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_KINDS = ("delivered", "lost", "held", "discarded", "uncertain")
_UNCERTAIN = "merged with others, and which of the later items it is cannot be told"
_ELSEWHERE = "sent elsewhere, and never reached the destination"
_MOST_NAMED = 3


def reconcile(
    stores: Stores,
    context: QueryContext,
    item: str | None = None,
    *,
    start: int | None = None,
    end: int | None = None,
    as_of: int | None = None,
    key: str | None = None,
    destination: str | None = None,
    limit: int = 0,
) -> Reconciliation:
    """The answer of `Warehouse.reconcile`. Times are in microseconds."""
    if bool(key) != bool(destination):
        raise UsageError(
            "give --key and --destination together: the attribute, and the component where it should arrive"
        )
    if item is not None and (start is not None or end is not None):
        raise UsageError("give an item or a period, not both; --as-of shows an item's records as they were")
    chosen = context.selection(start, end, None, destination)
    if chosen.components == []:
        raise UsageError(context.warnings[-1])
    item = None if item is None else context.resolve(item)
    # A value of the key may have copies that came from anywhere.
    positions = None if item is None or key else reach.positions(context, item)
    with stores.columns.connect(context.warnings) as database:
        if positions is not None:
            narrow(database, positions)
        flow_tables.create(database, context, as_of)
        if key:
            by_key.create_tables(database, plain(key), chosen.components or [], as_of)
        if item is None:
            starts = f"SELECT n FROM nodes WHERE first_us BETWEEN {chosen.start} AND {chosen.end}"
            since = chosen.start
        else:
            starts = _starts_sql(item)
            query = f"SELECT coalesce(min(first_us), {EARLIEST}) FROM nodes WHERE n IN ({starts})"
            ((since,),) = database.execute(query).fetchall()
        _walk(database, starts, only_origins=item is None, is_by_key=bool(key))
        _create_results(database, bool(key))
        reasons = _reasons(database, context, as_of)
        lists = {kind: _records(database, context, kind, as_of, limit) for kind in (*_KINDS, "duplicated")}
        keys = _keys(database) if key else None
        query = f"SELECT count(*) FROM fates WHERE kind IN ({LOST}, {HELD}) AND arrivals > 0"
        ((copied,),) = database.execute(query).fetchall()
        if item is None:
            _warn_of_missing_births(database, context, chosen.start, chosen.end)
    totals = {kind: sum(each.records for each in reasons if each.kind == kind) for kind in _KINDS}
    totals = {"records": sum(totals.values()), **totals}
    if keys is not None:
        totals["duplicated"] = len(keys["duplicated"])
    if key and not totals["records"]:
        context.warnings.append(f"none of these items has the attribute {key!r}")
    if (item is None or not totals["records"]) and row_graph(context):
        context.warnings.append(FRAMES_LEFT_OUT)
    if totals["uncertain"] and not key:
        context.warnings.append("--key and --destination can tell merged records apart by an attribute")
    return Reconciliation(
        summary=_summary(context, totals, reasons, key, destination) + _copies_sentence(copied),
        totals=totals,
        reasons=reasons,
        keys=keys,
        holes=_holes(context, since, LATEST if as_of is None else as_of),
        truncated=any(len(records) < totals.get(kind, 0) for kind, records in lists.items()),
        warnings=context.warnings,
        **lists,  # type: ignore[arg-type]
    )


def _starts_sql(item: str) -> str:
    """A query of the item's node or, if it was only consulted, of the nodes that were made with it."""
    return f"""
        WITH own AS (SELECT n AS parent FROM nodes WHERE item = {literal(item)})
        SELECT DISTINCT if(bool_and(kind = {LOOK_UP}) OVER (), child, parent) AS n
        FROM own LEFT JOIN edges USING (parent)"""


def _walk(database: "DuckDBPyConnection", starts: str, only_origins: bool, is_by_key: bool) -> None:
    """Fill the table `fates`, from the nodes that the query `starts` gives."""
    database.execute("CREATE TEMP TABLE fates (kind INT, record INT, decider INT, key INT, arrivals INT)")
    pairs = f"SELECT parent, child FROM edges WHERE kind != {LOOK_UP}"
    for numbers in parts(database, f"{pairs} UNION ALL {by_key.SAME_KEY}" if is_by_key else pairs):
        flow = ItemFlow(database, numbers)
        chosen = numpy.flatnonzero(flow.column(f"SELECT n, 1 AS value FROM ({starts})", 0)).tolist()
        if chosen := flow.origins(chosen) if only_origins else chosen:
            walk = by_key.KeyWalk(flow) if is_by_key else RecordWalk(flow)
            database.register("found", walk.fates(chosen).table(numbers))
            database.execute("INSERT INTO fates FROM found")


def _create_results(database: "DuckDBPyConnection", is_by_key: bool) -> None:
    if not is_by_key:
        database.execute("""
            CREATE TEMP TABLE key_values (key INT, value VARCHAR);
            CREATE TEMP TABLE arrivals (n INT, component VARCHAR, uri VARCHAR, time_us BIGINT)""")
    database.execute(f"""
        CREATE TEMP TABLE results AS
        SELECT {list(Fates.KINDS)}[fates.kind + 1] AS fate, records.item, key, value, decider.position,
            nullif(decider.item, records.item) AS through,
            CASE WHEN fate != 'uncertain' THEN coalesce(arrival.component, decider.component) END AS component,
            CASE WHEN fate = 'uncertain' THEN {literal(_UNCERTAIN)}
                WHEN fate = 'duplicated' THEN 'delivered ' || fates.arrivals || ' times'
                WHEN fate = 'lost' AND decider.kind = 'delivered' THEN {literal(_ELSEWHERE)}
                WHEN arrival.n IS NULL OR arrival.component = decider.component THEN decider.reason END AS reason,
            CASE WHEN fate != 'uncertain' THEN if(arrival.n IS NULL, decider.uri, arrival.uri) END AS uri,
            CASE WHEN fate != 'uncertain' THEN coalesce(arrival.time_us, decider.time_us) END AS time_us
        FROM fates JOIN nodes AS records ON records.n = fates.record JOIN nodes AS decider ON decider.n = fates.decider
        LEFT JOIN arrivals AS arrival ON arrival.n = fates.decider LEFT JOIN key_values USING (key)""")


def _reasons(database: "DuckDBPyConnection", context: QueryContext, as_of: int | None) -> list[ReasonCount]:
    # What a held item waits for may depend on its own last event, if that was a ROUTE.
    rows = database.execute("""
        SELECT fate, component, reason, count(*), if(fate = 'held' AND position IN (
            SELECT position FROM stored_rows WHERE type = 'ROUTE'), position, NULL)
        FROM results WHERE fate != 'duplicated' GROUP BY ALL""").fetchall()
    counts: Counter[tuple[str, str | None, str | None, str | None]] = Counter()
    for kind, component, reason, records, position in rows:
        seen = _described(context, kind, component, reason, None, None, position, as_of)
        counts[kind, seen.component, seen.component_name, seen.reason] += records
    found = [ReasonCount(*cause, records) for cause, records in counts.items()]
    return sorted(found, key=lambda it: (_KINDS.index(it.kind), -it.records, it.component_name or "", it.reason or ""))


def _records(
    database: "DuckDBPyConnection", context: QueryContext, kind: str, as_of: int | None, limit: int
) -> list[RecordFate]:
    rows = database.execute(f"""
        SELECT item, value, through, component, reason, uri, time_us, position FROM results WHERE fate = '{kind}'
        ORDER BY time_us, item, key {f"LIMIT {limit}" if limit else ""}""").fetchall()
    found = []
    for item, value, through, component, reason, uri, time, position in rows:
        seen = _described(context, kind, component, reason, uri, time, position, as_of)
        found.append(
            RecordFate(item, seen.component, seen.component_name, seen.reason, seen.uri, seen.time, value, through)
        )
    return found


def _described(
    context: QueryContext,
    kind: str,
    component: str | None,
    reason: str | None,
    uri: str | None,
    time: int | None,
    position: int | None,
    as_of: int | None,
) -> Outcome:
    if component is None:
        return Outcome("continued", None, reason)
    return described(context, "held" if kind == "held" else "continued", component, reason, uri, time, position, as_of)


def _keys(database: "DuckDBPyConnection") -> dict[str, list[str]]:
    found = dict(database.execute("SELECT fate, list(value ORDER BY key) FROM results GROUP BY fate").fetchall())
    return {kind: found.get(kind, []) for kind in (*_KINDS, "duplicated")}


def _warn_of_missing_births(database: "DuckDBPyConnection", context: QueryContext, start: int, end: int) -> None:
    ((count, example),) = database.execute(f"""
        SELECT count(*), min(item) FROM nodes
        WHERE lacks_birth AND first_us BETWEEN {start} AND {end} AND n NOT IN (SELECT child FROM edges)""").fetchall()
    if count:
        context.warnings.append(
            f"the history of {counted(count, 'item')}, such as {example}, lacks its start; each counts as an input"
        )


def _holes(context: QueryContext, start: int, end: int) -> list[MissingEvents]:
    """The skipped event ids that could belong to these records. They are also named in a warning."""
    holes = [
        MissingEvents(f"{span.source} ({hole.partition})" if hole.partition else span.source, hole.first, hole.last)
        for span in coverage.spans(context.ledger.state, context.zone)
        for hole in span.holes
        if hole.after is None or times.parse(hole.after) <= end
        if hole.before is None or start == EARLIEST or times.parse(hole.before) >= start
    ]
    if holes:
        named = ", ".join(f"{each.first} to {each.last} of {each.source}" for each in holes[:_MOST_NAMED])
        more = f" and {counted(len(holes) - _MOST_NAMED, 'more range')}" if len(holes) > _MOST_NAMED else ""
        context.warnings.append(f"events {named}{more} are missing, so records may be left out or only seem to be held")
    return holes


def _copies_sentence(records: int) -> str:
    """A record has the worst fate of its copies, so "0 delivered" alone could mislead."""
    return f" For {records:,} of the lost or held, another copy was delivered." if records else ""


def _summary(
    context: QueryContext, totals: dict[str, int], reasons: list[ReasonCount], key: str | None, destination: str | None
) -> str:
    what = f"{counted(totals['records'], 'value')} of {key}" if key else counted(totals["records"], "record")
    if not totals["records"]:
        return f"{what}."
    counts = [f"{totals['delivered']:,} delivered" + (f" at {destination}" if key else "")]
    if totals.get("duplicated"):
        counts[0] += f" ({totals['duplicated']:,} more than once)"
    counts += [f"{totals[kind]:,} {kind}" for kind in _KINDS[1:] if totals[kind]]
    summary = f"{what}: {', '.join(counts)}."
    if worst := next((each for each in reasons if each.kind == "lost" and each.component), None):
        place = context.names.label(worst.component or "")
        summary += f" {worst.records:,} of the lost ended at {place}" + (f": {worst.reason}" if worst.reason else "")
        summary = summary.rstrip(".") + "."
    return summary
