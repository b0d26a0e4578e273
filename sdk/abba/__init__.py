"""abba's Python SDK: workers (docs/your-worker.md) and dispatch tables (docs/dispatch.md). These
need only the standard library. `abba.triton` (docs/triton.md) needs PyTorch and Triton."""

from abba_worker import Cell, Failure, Plan, Reply, Worker, digest, serve, site

from abba.table import Choice, Entry, Key, Match, Resolved, StaleTable, Table

__all__ = [
    "Cell",
    "Choice",
    "Entry",
    "Failure",
    "Key",
    "Match",
    "Plan",
    "Reply",
    "Resolved",
    "StaleTable",
    "Table",
    "Worker",
    "digest",
    "serve",
    "site",
]
