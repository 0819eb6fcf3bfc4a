"""Annotations as a store keeps them: beside the commits, so that they change no version and outdate no run."""
