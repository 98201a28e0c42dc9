"""Log configuration. The log goes to standard error and contains no client-supplied text."""

import logging
import logging.config
import traceback

_logger = logging.getLogger(__name__)

LOG_CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "line": {
            "format": "%(asctime)s %(levelname)s %(message)s",
            "datefmt": "%Y-%m-%dT%H:%M:%S%z",
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        **{name: {"level": "INFO"} for name in ("congener", "congener_service", "uvicorn")},
        "uvicorn.access": {"handlers": [], "propagate": False},  # its URLs contain compound ids
        "python_multipart": {"level": "CRITICAL"},  # its warnings quote the invalid bytes
    },
}


def configure_logging() -> None:
    """Apply `LOG_CONFIG`, and stop collecting the record attributes that its format omits."""
    logging.config.dictConfig(LOG_CONFIG)
    # The switches under "Optimization" in the logging HOWTO. Every request logs a record.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False


def log_unexpected_error(error: BaseException) -> None:
    """Log the type and traceback of `error`, but not its message, which may quote a structure."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    _logger.error("unexpected %s\n%s", type(error).__name__, frames.rstrip())
