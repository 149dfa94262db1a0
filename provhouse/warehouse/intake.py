"""The methods of a `Warehouse` that store events."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from provhouse import results
from provhouse._util import times
from provhouse._util.times import Moment
from provhouse.intake.pipeline import Ingestion, OnProgress, check_arguments
from provhouse.maintenance.retention import EVERY_SECONDS, trim, trimming
from provhouse.query import status
from provhouse.query.context import plain
from provhouse.warehouse.base import WarehouseBase


class IntakeMethods(WarehouseBase):
    """`ingest` and `add`."""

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
