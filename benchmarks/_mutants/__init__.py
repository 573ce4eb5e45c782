"""Mutation testing with mutmut's operators.

mutmut's own runner passes over decorated functions, which is every door, and over tables.
"""

GROUPS = {
    "The door for money": ("approvals/door.py",),
    "The limits": ("approvals/rules.py",),
    "The door for words": ("review/door.py",),
    "The door for bookings": ("rebooking/door/*.py",),
    "The rules of law": ("rebooking/entitlements/law/*.py",),
    "Applying them to a booking": tuple(
        f"rebooking/entitlements/{name}.py"
        for name in ("assessing", "care", "compensation", "histories", "offer_checks", "refunds")
    ),
}
TESTS = (
    "tests/approvals",
    "tests/rebooking/core/test_approvers.py",
    "tests/rebooking/privacy/test_erasure.py",
    "tests/rebooking",
    "tests/review",
    "--ignore=tests/approvals/gateways/test_localstripe.py",
    "--ignore=tests/rebooking/recovery",
    "--ignore=tests/rebooking/offers/test_search.py",
    "--ignore=tests/review/disruptions",
    "--ignore=tests/review/test_articles.py",
)
