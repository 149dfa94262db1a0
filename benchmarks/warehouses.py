"""Warehouses for benchmarks: on either pair of stores, filled from NiFi repositories by the real command."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import psutil

import provhouse
from provhouse.settings import Settings
from support.nifi_files import START_MILLIS, STEP_MILLIS, Written, write_repository

_PAUSE_MILLIS = 60_000


@dataclass
class Imported:
    events: int
    seconds: float
    cpu_seconds: float
    peak_megabytes: float

    @property
    def micros(self) -> float:
        return self.seconds / self.events * 1e6


@dataclass
class Stores:
    home: Path
    ledger: str | None = None
    graph: str | None = None
    python: Path | str = sys.executable
    """The interpreter whose Provhouse imports."""

    def open(self) -> provhouse.Warehouse:
        return provhouse.Warehouse(Settings(self.home, self.ledger, self.graph))

    def start_import(self, repository: Path) -> "subprocess.Popen[bytes]":
        named = {"HOME": str(self.home), "LEDGER": self.ledger or "", "GRAPH": self.graph or ""}
        environment = os.environ | {f"PROVHOUSE_{name}": value for name, value in named.items()}
        command = [self.python, "-P", "-m", "provhouse", "ingest", "--json", str(repository)]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)

    def ingest(self, repository: Path) -> Imported:
        """Timed from the start of the process until the ledger and the graph hold everything."""
        began, peak = time.perf_counter(), 0.0
        before = sum(os.times()[2:4])
        with self.start_import(repository) as process:
            while True:
                peak = max(peak, peak_megabytes(process.pid))
                try:
                    result = json.loads(process.communicate(timeout=0.5)[0])
                    break
                except subprocess.TimeoutExpired:
                    continue
        if result["warnings"] or result["stored"] != result["read"]:
            raise RuntimeError(f"the import went wrong: {result}")
        return Imported(result["stored"], time.perf_counter() - began, sum(os.times()[2:4]) - before, peak)

    def bytes_on_disk(self) -> tuple[int, int]:
        """Of the ledger and of the graph, less the servers' own logs."""
        if not self.ledger:
            return size(self.home, "ledger.sqlite*"), size(self.home, "graph.sqlite*")
        with self.open() as warehouse:
            warehouse.ledger.client.admin.command("fsync")
            ledger = warehouse.ledger.database.command("dbStats")["totalSize"]
        return int(ledger), size(self.home / "services" / "graph", "**/databases/neo4j/**/*")


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="provhouse-benchmark-") as folder:
        yield Path(folder)


@contextmanager
def servers(folder: Path, warm_up_events: int = 0, python: Path | str = sys.executable) -> Iterator[Stores]:
    """MongoDB and Neo4j as that interpreter's `services up` runs them, empty, with Java warmed by an import."""
    home = folder / "servers"
    services = [python, "-P", "-m", "provhouse", "--home", home, "services"]
    try:
        urls = json.loads(subprocess.run([*services, "up", "--json"], stdout=subprocess.PIPE, check=True).stdout)
        stores = Stores(home, urls["ledger"], urls["graph"])
        if warm_up_events:
            with repository(folder, warm_up_events, 999) as (events, _):
                stores.ingest(events)
            empty(stores)
        yield stores
    finally:
        subprocess.run([*services, "down"], stdout=subprocess.DEVNULL, check=True)


def empty(stores: Stores) -> None:
    with stores.open() as warehouse:
        warehouse.ledger.client.drop_database(warehouse.ledger.database)
        warehouse.graph.clear()


@contextmanager
def repository(folder: Path, events: int, seed: int, after: Written | None = None) -> Iterator[tuple[Path, Written]]:
    path = folder / f"repository-{seed}"
    written = write_repository(path, events, seed, after.last // 1000 + _PAUSE_MILLIS if after else START_MILLIS)
    try:
        yield path, written
    finally:
        shutil.rmtree(path)


def history(folder: Path, sizes: Sequence[int]) -> dict[Path, Written]:
    """Repositories that follow each other in time, written on all cores."""
    paths = [folder / f"history-{seed}" for seed in range(len(sizes))]
    starts = accumulate((size * STEP_MILLIS + _PAUSE_MILLIS for size in sizes), initial=START_MILLIS)
    with ProcessPoolExecutor() as pool:
        return dict(zip(paths, pool.map(write_repository, paths, sizes, range(len(sizes)), starts), strict=True))


def peak_megabytes(process: int) -> float:
    """Of the import and its second process together."""
    try:
        ids = [process, *(child.pid for child in psutil.Process(process).children())]
        lines = [line for id in ids for line in Path(f"/proc/{id}/status").read_text().splitlines()]
    except (psutil.Error, OSError):
        return 0.0
    return sum(int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM"))


def size(folder: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in folder.glob(pattern) if file.is_file())
