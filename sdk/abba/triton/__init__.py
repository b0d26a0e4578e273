"""Tunes a program's @triton.autotune kernels by its whole step (docs/triton.md)."""

from abba.triton.logits import bits
from abba.triton.production import AppliedTable, TableWarning, apply
from abba.triton.worker import StepWorker, serve

__all__ = ["AppliedTable", "StepWorker", "TableWarning", "apply", "bits", "serve"]
