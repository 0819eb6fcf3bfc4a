"""Connectivity between signals, and dependence and causal effects among a table's columns."""
