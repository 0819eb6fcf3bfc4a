"""The contract that every step keeps, as checks for a plug-in's own tests. kr's steps are held to the same ones.

A test of a whole plug-in is one line: `check_plugin("my_steps.py")`.
"""

from kr.testing.contract import check_plugin

__all__ = ["check_plugin"]
