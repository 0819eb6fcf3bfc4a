"""Linear, logistic, mixed, penalised and Bayesian regression, and meta-analysis."""
