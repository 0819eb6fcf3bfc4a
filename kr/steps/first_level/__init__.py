"""Steps that estimate one recording's response to its trials: the GLM, block averages and features."""
