"""Looking back: the disruption report for a period, and the case file for one booking.

`journeys` finds what became of each disrupted journey. `gathering` adds what was said and paid, for
the `Period` that was asked for. `report` turns that into tables, which the page, `spreadsheet` and
the `report` command all show. `staff_time` counts people's work, and `case_file` stands alone.

Nothing here reads what erasure removes, so erasure changes no figure.
"""
