"""Neo4j Community, run from its jars."""

import re
import sys
from typing import NamedTuple

import neo4j
from neo4j.exceptions import DriverError, Neo4jError

from provhouse._util.atomic_files import write_private
from provhouse.errors import UsageError

from . import jars, programs
from .server import Server, is_listening, write_properties

USER = "neo4j"
_SMALL_HEAP_MB = 4096
_COLLECTOR = re.compile(r"-XX:\+Use\w+GC")
_OPENED = ("java.nio", "java.io", "sun.nio.ch", "java.util.concurrent")


class _Series(NamedTuple):
    java_releases: tuple[int, ...]
    main_class: str
    switched_off: tuple[str, ...] = ()


_SERIES = {
    "5.26": _Series((17, 21), "org.neo4j.server.CommunityEntryPoint"),
    # Fleet discovery would announce the server to the local network.
    "newest": _Series(
        (21, 25), "org.neo4j.server.Neo4jCommunity", ("dbms.fleet_manager.enabled", "server.fleet_discovery.enabled")
    ),
}


class Neo4j(Server):
    """A local Neo4j that speaks only Bolt. Its folder stays with the release series that made it."""

    title = "Neo4j"
    program = "java"

    @property
    def url(self) -> str:
        return f"bolt://{USER}:{self.record.password}@{self.address}"

    def connect(self) -> neo4j.Driver:
        """A new driver, which the caller closes."""
        return neo4j.GraphDatabase.driver(f"bolt://{self.address}", auth=(USER, self.record.password))

    def _environment(self) -> dict[str, str]:
        return {"NEO4J_HOME": str(self.folder), "NEO4J_CONF": str(self.folder)}

    def _prepare(self) -> list[str]:
        series = self.options.neo4j
        made_by = self.folder / "series"
        if made_by.exists() and made_by.read_text() != series:
            raise UsageError(
                f"the graph in {self.folder} was made with services.neo4j = {made_by.read_text()!r}; "
                "keep that setting, or remove the folder and run `provhouse rebuild` on the new server"
            )
        classpath = jars.classpath(jars.LISTS / f"neo4j-{series}.txt", self.options)
        jvm = self._jvm(programs.java(_SERIES[series].java_releases, self.options), classpath, *self._tuning())
        jvm += [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in _OPENED]
        self._configure()
        if not made_by.exists():
            # In a file, the password stays out of the process list.
            arguments = self.folder / "arguments"
            write_private(arguments, f"org.neo4j.cli.AdminTool dbms set-initial-password {self.record.password}")
            self._run_tool([*jvm, "-XX:TieredStopAtLevel=1", f"@{arguments.name}"])
            arguments.unlink()
            write_private(made_by, series)
        folders = [f"--home-dir={self.folder}", f"--config-dir={self.folder}"]
        return [*jvm, _SERIES[series].main_class, "--console-mode", *folders]

    def _tuning(self) -> list[str]:
        """Java's default collector keeps pauses short, and for that spends a quarter of Neo4j's time in an import."""
        options = ["-XX:InitialRAMPercentage=100"]
        if sys.platform == "linux":
            options.append("-XX:+UseTransparentHugePages")
        # Java refuses to start with two collectors, and with a large heap the pauses would be long.
        if self.options.memory_mb <= _SMALL_HEAP_MB and not any(map(_COLLECTOR.fullmatch, self.options.java_options)):
            options.append("-XX:+UseParallelGC")
        return options

    def _configure(self) -> None:
        write_properties(
            self.folder / "neo4j.conf",
            {
                "server.bolt.enabled": "true",
                "server.bolt.listen_address": self.address,
                "server.bolt.advertised_address": self.address,
                "server.http.enabled": "false",
                "server.logs.user.config": "user-logs.xml",
                "server.memory.pagecache.size": f"{self.options.memory_mb}m",
                # By default each index is scanned again whenever it has grown by a twentieth.
                "db.index_sampling.update_percentage": "50",
                "db.tx_log.preallocate": "false",
                "db.tx_log.rotation.retention_policy": "keep_none",
                "db.transaction.monitor.check.interval": "250ms",
                "dbms.security.allow_csv_import_from_file_urls": "false",
                "dbms.usage_report.enabled": "false",
                **dict.fromkeys(_SERIES[self.options.neo4j].switched_off, "false"),
                **self.options.neo4j_settings,
            },
        )
        write_private(
            self.folder / "user-logs.xml",
            '<Configuration><Appenders><Console name="out"><PatternLayout pattern="%d %p %m%n"/></Console></Appenders>'
            '<Loggers><Root level="INFO"><AppenderRef ref="out"/></Root></Loggers></Configuration>',
        )

    def _is_ready(self) -> bool:
        if not is_listening(self.port):
            return False
        try:
            with self.connect() as driver, driver.session() as session:
                session.run("RETURN 1").consume()
        except (DriverError, Neo4jError):
            return False
        return True
