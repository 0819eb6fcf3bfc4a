"""What a run's results say about a study's hypotheses: verdicts, registration and robustness."""
