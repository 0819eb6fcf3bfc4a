"""The values that steps take and give."""
