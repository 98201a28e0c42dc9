"""Startup and shutdown of the uvicorn processes."""

import ctypes
import gc
import logging
import multiprocessing
import os
import platform
import resource
import shlex
import signal
import socket
import sys
import threading
from contextlib import ExitStack, suppress
from functools import partial
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from congener.catalog import Catalog
from congener.errors import CongenerError
from congener.runtime.cgroups import read_memory_limit
from congener.runtime.thread_pool import get_core_count
from congener.warmup import compile_kernels
from congener_service.api.http_protocol import UpgradeIgnoringProtocol
from congener_service.auth.api_keys import ApiKeyStore
from congener_service.observability.log_config import LOG_CONFIG, configure_logging
from congener_service.settings import Settings

_logger = logging.getLogger(__name__)

_SETTINGS_VARIABLE = "_CONGENER_SERVED_SETTINGS"
_SHUTDOWN_TIMEOUT_SECONDS = 5  # Docker kills a container 10 seconds after SIGTERM
# A fast search reacquires the GIL several times, and waits this long each time during a batch.
_GIL_SWITCH_INTERVAL_SECONDS = 0.0002
_M_ARENA_MAX = -8
_MAX_DEFAULT_WORKERS = 8
_BYTES_PER_WORKER = 2 * 2**30  # with its subprocesses and its share of the libraries' pages


class _WorkerSocket(NamedTuple):
    """Becomes a new listening socket in each worker process that unpickles it.

    Linux then distributes connections over the workers. Of the workers on one shared socket, the
    first to wake would accept all pending connections.
    """

    bound_socket: socket.socket  # lacks SO_REUSEPORT, so binding it fails if the port is in use
    backlog: int

    def __reduce__(self) -> tuple[Any, ...]:
        listen = partial(
            socket.create_server,
            family=self.bound_socket.family,
            backlog=self.backlog,
            reuse_port=True,
        )
        return listen, (self.bound_socket.getsockname(),)


def run_server(settings: Settings) -> None:
    """Serve requests until SIGTERM or Ctrl-C."""
    configure_logging()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # runs the cleanup of the ExitStack
    _raise_open_file_limit()
    _limit_malloc_arenas()
    with ExitStack() as stack:

        def create_temporary_directory() -> str:
            return stack.enter_context(TemporaryDirectory(prefix="congener-"))

        _logger.info("Loading the search kernels, which are compiled on the first start only")
        compile_kernels()
        if settings.demo:
            settings = settings.model_copy(
                update={"data": _load_demo_library(Path(create_temporary_directory()))}
            )
        worker_count = settings.workers or (1 if settings.demo else choose_worker_count())
        if worker_count > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = create_temporary_directory()
        os.environ[_SETTINGS_VARIABLE] = settings.model_dump_json()
        _log_startup_warnings(settings)
        _run_uvicorn(settings, worker_count)


def choose_worker_count() -> int:
    """Return the default number of workers, by the cores and the memory that we may use."""
    max_count = read_memory_limit() // _BYTES_PER_WORKER
    return max(1, min(get_core_count(), max_count, _MAX_DEFAULT_WORKERS))


def create_worker_app() -> ASGIApp:
    """Initialize a worker process, and return its application."""
    from congener_service.api.app import create_app  # the supervisor does not need FastAPI

    configure_logging()
    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_terminate_with_supervisor, args=(supervisor,), daemon=True).start()
    compile_kernels()
    app = create_app(Settings.model_validate_json(os.environ[_SETTINGS_VARIABLE]))
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_SECONDS)
    gc.collect()
    gc.freeze()  # otherwise each full collection pauses requests to traverse numba's objects
    return app


def _run_uvicorn(settings: Settings, worker_count: int) -> None:
    config = uvicorn.Config(
        f"{__name__}:{create_worker_app.__name__}",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=worker_count,
        lifespan="on",
        http=UpgradeIgnoringProtocol,
        ws="none",
        log_config=LOG_CONFIG,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # exceeds a proxy's, so it never reuses a closing connection
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        timeout_worker_healthcheck=120,
    )
    try:
        if worker_count == 1:
            uvicorn.Server(config).run()
            return
        with config.bind_socket() as bound_socket:
            worker_socket: Any = _WorkerSocket(bound_socket, config.backlog)
            Multiprocess(config, [worker_socket if sys.platform == "linux" else bound_socket]).run()
    except SystemExit as error:
        if error.code:
            raise CongenerError(
                f"could not serve on {settings.host} port {settings.port}, for the reason above. "
                "Choose another with --host or --port"
            ) from None


def _raise_open_file_limit() -> None:
    """Raise the soft limit on open files. The default of 1,024 is too low for `max_requests`."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS rejects "unlimited"
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def _limit_malloc_arenas() -> None:
    """Limit glibc's per-thread arenas, which retain the memory that a large request frees."""
    if platform.libc_ver()[0] == "glibc":
        arena_count = os.environ.setdefault("MALLOC_ARENA_MAX", "2")  # inherited by subprocesses
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, int(arena_count))


def _terminate_with_supervisor(supervisor: multiprocessing.process.BaseProcess) -> None:
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _load_demo_library(data_directory: Path) -> Path:
    _logger.info("Loading the demo library: 5,000 compounds of the NCI's open set")
    with Catalog(data_directory) as catalog:
        catalog.create("demo").load(str(files("rdkit") / "Data" / "NCI" / "first_5K.smi"))
    return data_directory


def _log_startup_warnings(settings: Settings) -> None:
    if settings.no_auth and not settings.demo:
        _logger.warning(
            "Authentication is disabled: any client that reaches this port can read and write"
        )
    if settings.requires_auth and not ApiKeyStore(settings.data).list_keys():
        _logger.warning(
            "Every client needs an API key, and none exists. Create one, without a restart:\n"
            "    congener keys add admin --role write --data %s",
            shlex.quote(str(settings.data.absolute())),
        )
