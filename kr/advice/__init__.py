"""What to do next, from what a run has recorded."""
