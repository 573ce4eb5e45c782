"""The validation gate: plain code that checks words against the records."""

from review.validation.gate import check
from review.validation.report import Backing, Fact, Finding, Report

__all__ = ["Backing", "Fact", "Finding", "Report", "check"]
