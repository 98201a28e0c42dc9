"""A failing fingerprint configuration, in a separate module so that workers import it quickly."""

import os
import signal
import time
from dataclasses import dataclass

from congener.chemistry.fingerprinter import FingerprintConfig


@dataclass(frozen=True)
class CrashingFingerprintConfig(FingerprintConfig):
    """Crashes on bromomethane, hangs on iodomethane and fails on fluoromethane."""

    def compute_fingerprint(self, source, *arguments):
        if source == "CBr":
            os.kill(os.getpid(), signal.SIGKILL)
        if source == "CI":
            time.sleep(600)
        if source == "CF":
            raise RuntimeError("Invariant Violation")
        return super().compute_fingerprint(source, *arguments)
