"""Bringing the assistant's releases up to date with this version and its settings."""

import sys

from django.db import ProgrammingError

from agent.releases import startup

_INSUFFICIENT_PRIVILEGE = "42501"


def notice_changes(*, follow: bool = False, may_be_read_only: bool = False) -> None:
    try:
        news = startup.start(follow=follow)
    except ProgrammingError as error:
        code = getattr(error.__cause__, "sqlstate", "")
        if not may_be_read_only or code != _INSUFFICIENT_PRIVILEGE:
            raise
        news = ["A release needs recording, which this worker may not do. The desk worker will."]
    for each in news:
        print(each, file=sys.stderr, flush=True)
