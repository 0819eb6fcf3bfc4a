"""Notes and terms that people attach to studies, runs and their parts."""
