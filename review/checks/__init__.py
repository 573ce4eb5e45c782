"""The validation gate: plain code that checks words against the records."""

from review.checks.pipeline import check
from review.checks.report import Backing, Fact, Finding, Report

__all__ = ["Backing", "Fact", "Finding", "Report", "check"]
