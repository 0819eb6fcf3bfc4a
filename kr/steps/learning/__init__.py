"""Learned representations and prediction."""
