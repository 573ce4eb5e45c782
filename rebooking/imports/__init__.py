"""Reading flights and bookings from files."""
