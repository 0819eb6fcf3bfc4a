"""Loads a plug-in's Python code, and identifies exactly what was loaded."""
