"""Leave-one-out quantile residuals: their tests, the likely cause of a misfit, and its remedy."""
