"""Importing and exporting flights and bookings as files.

`scanning` reads a file's rows, `cells` parses their values, and `flight_file` and `booking_file`
turn them into records. `importing` saves those, and `report` says what changed. `uploads` runs an
import for the web page, and `commands` for the command line.
"""
