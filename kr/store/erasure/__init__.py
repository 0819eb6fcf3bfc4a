"""Forgetting a participant: tombstones, and commits rewritten without them."""
