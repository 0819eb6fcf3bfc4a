"""Steps that combine rows: means over channels, runs and sessions, and contrasts."""
