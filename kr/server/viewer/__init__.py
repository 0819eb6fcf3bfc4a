"""The signal viewer: a study's recordings, before a run and after each step of one, and the marks made on them."""
