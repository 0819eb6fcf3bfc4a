"""Places a probe on a template head, and says which cortex each channel sees."""
