"""The service: bookings, and keeping them true on the devices."""
