"""A server process that outlives the command that started it, and is found again through its folder."""

import os
import secrets
import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Self

import msgspec
import psutil
from tenacity import Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from provhouse._util.atomic_files import write_private
from provhouse.errors import ProvhouseError

from .options import ServiceOptions

HOST = "127.0.0.1"
FORMAT = 1
# Below the range that the system hands to outgoing connections, one of which could take a stopped server's port.
_PORTS = range(15_000, 32_000)


class ServerRecord(msgspec.Struct):
    """What a server keeps between starts."""

    format: int
    ports: list[int]
    password: str
    pid: int | None = None


class Server(ABC):
    """A local server with its data, log and `server.json` in one folder. Making one starts nothing."""

    title: ClassVar[str]
    program: ClassVar[str]
    port_count: ClassVar[int] = 1

    def __init__(self, folder: Path, options: ServiceOptions) -> None:
        self.folder = folder
        self.options = options
        self.log = folder / "server.log"
        self._child: subprocess.Popen[bytes] | None = None
        self.record = self._load()

    @property
    @abstractmethod
    def url(self) -> str:
        """The URL to connect with, including the password if there is one."""

    @abstractmethod
    def _prepare(self) -> list[str]:
        """Get the program, write its configuration, and give the command that runs it. Called before each start."""

    @abstractmethod
    def _is_ready(self) -> bool:
        """Called until it is true, after each start. It may take a step of a set-up that needs the server running."""

    @property
    def port(self) -> int:
        """The port for clients."""
        return self.record.ports[0]

    @property
    def address(self) -> str:
        """`HOST:PORT` for clients."""
        return f"{HOST}:{self.port}"

    @property
    def pid(self) -> int | None:
        """The process id, or None if the server is not running."""
        process = self._process()
        return process.pid if process else None

    def start(self) -> Self:
        """Launch the server, and wait until it answers."""
        self.launch()
        self.wait()
        return self

    def launch(self) -> None:
        """Start the process unless it runs. It keeps its ports unless something else has taken them."""
        if self.pid:
            return
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.record.ports = [port if _is_free(port) else free_port() for port in self.record.ports]
        self._save()
        command = self._prepare()
        self._child = self._spawn(command)
        self.record.pid = self._child.pid
        self._save()

    def wait(self) -> None:
        """Wait until the server answers. Raises `ProvhouseError`, with the end of its log, if it does not."""

        def is_ready() -> bool:
            if not self.pid:
                raise self._failure("stopped while starting")
            return self._is_ready()

        if not poll(is_ready, self.options.wait_seconds):
            raise self._failure(f"did not answer in {self.options.wait_seconds:g} s (setting services.wait_seconds)")

    def stop(self) -> None:
        """Ask the server to stop, and kill it if it does not."""
        self._end(psutil.Process.terminate)
        self.kill()

    def kill(self) -> None:
        """End the process at once, as a crash would."""
        self._end(psutil.Process.kill)

    def restart(self) -> None:
        """Stop the server, and start it again."""
        self.stop()
        self.start()

    def _end(self, send: Callable[[psutil.Process], None]) -> None:
        if process := self._process():
            with suppress(psutil.NoSuchProcess):
                send(process)
            poll(lambda: _has_ended(process), self.options.wait_seconds)
        if self._child:
            self._child.poll()

    def _process(self) -> psutil.Process | None:
        if self.record.pid is None:
            return None
        try:
            # After a reboot the number may belong to any other process.
            process = psutil.Process(self.record.pid)
            is_our_child = self._child is not None and self._child.poll() is None
            is_ours = is_our_child or (process.name() == self.program and self.folder.samefile(process.cwd()))
        except (psutil.Error, OSError):
            return None
        return process if is_ours else None

    def _jvm(self, java: str, classpath: str, *tuning: str) -> list[str]:
        heap = f"-Xmx{self.options.memory_mb}m"
        return [java, heap, "-XX:+ExitOnOutOfMemoryError", *tuning, *self.options.java_options, "-cp", classpath]

    def _environment(self) -> dict[str, str]:
        return {}

    def _spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        with self.log.open("wb") as log:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _run_tool(self, command: list[str]) -> None:
        if self._spawn(command).wait():
            raise self._failure("could not be set up")

    def _failure(self, what: str) -> ProvhouseError:
        last_lines = [line[:300] for line in self.log.read_text(errors="replace").splitlines()[-8:]]
        return ProvhouseError("\n".join([f"{self.title} {what}. The end of {self.log}:", *last_lines]))

    def _load(self) -> ServerRecord:
        file = self.folder / "server.json"
        if not file.exists():
            return ServerRecord(FORMAT, [free_port() for _ in range(self.port_count)], secrets.token_hex(16))
        try:
            record = msgspec.json.decode(file.read_bytes(), type=ServerRecord)
        except msgspec.DecodeError as error:
            raise ProvhouseError(f"{file} is damaged: {error}") from error
        if record.format > FORMAT:
            raise ProvhouseError(f"{file} has format {record.format}, from a newer Provhouse; upgrade to use it")
        return record

    def _save(self) -> None:
        write_private(self.folder / "server.json", msgspec.json.encode(self.record))


def free_port() -> int:
    """A random loopback port that is free at this moment."""
    while not _is_free(port := secrets.choice(_PORTS)):
        continue
    return port


def poll(condition: Callable[[], bool], seconds: float) -> bool:
    """Wait up to `seconds` for a condition, and return whether it came true."""
    until_true = Retrying(
        retry=retry_if_not_result(bool),
        stop=stop_after_delay(seconds),
        wait=wait_fixed(0.1),
        retry_error_callback=lambda state: False,
    )
    return until_true(condition)


def is_listening(port: int) -> bool:
    """Whether a loopback port accepts connections."""
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0


def write_properties(file: Path, properties: dict[str, object]) -> None:
    """Write a Java properties file that only its owner can read."""
    write_private(file, "".join(f"{name}={value}\n" for name, value in properties.items()))


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def _has_ended(process: psutil.Process) -> bool:
    try:
        # The first thread turns zombie while the others still hold the ports and files.
        return not process.is_running() or (process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1)
    except psutil.NoSuchProcess:
        return True
