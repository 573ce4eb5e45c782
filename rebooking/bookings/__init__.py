"""Flights and bookings as the airline's reservation system reports them.

`reports` has the incoming data. `flights` saves flight reports. `matching` and `comparing` work out
what a booking report would change, and `rebooking.door` saves that. `trips` splits a booking into
journeys and says which are broken.
"""
