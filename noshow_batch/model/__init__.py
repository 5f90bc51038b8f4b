"""Features, logistic regression, metrics and the backtest: arrays and frames, no I/O."""
