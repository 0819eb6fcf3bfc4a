"""A recorded run in plain English: what it found, how far that may be read, and how it was done."""
