"""Checks a reply against the records, in plain code, before anyone can send it.

Call `check`, and start reading at `pipeline`. Each part of a reply is confirmed, stopped (a
`Finding`) or marked for a reviewer. `parsing` reads what the reply says, `records` loads what is
known, and the other modules each compare one kind of claim.
"""

from review.checks.pipeline import check
from review.checks.report import Backing, Fact, Finding, Report

__all__ = ["Backing", "Fact", "Finding", "Report", "check"]
