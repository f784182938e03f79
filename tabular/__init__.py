"""Reads tables as people save them, and writes them safely. It knows nothing of Django or of GPUs."""

from tabular.faults import BadFile, Fault
from tabular.source import Source

__all__ = ["BadFile", "Fault", "Source"]
