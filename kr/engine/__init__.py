"""Executes a plan, and records what happened."""
