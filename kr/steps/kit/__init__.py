"""What table steps are built from: samples, fits for each group, corrections and design matrices."""
