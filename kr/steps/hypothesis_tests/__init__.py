"""Tests of means, ranks, counts and correlations, and their power."""
