"""The read model of a recorded run."""
