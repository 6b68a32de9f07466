"""Drivers: how devices and switches are reached."""
