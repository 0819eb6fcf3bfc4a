"""Runs a recorded plan again, and says what differs."""
