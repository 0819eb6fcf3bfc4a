"""Steps that put units into clusters."""
