"""From a file, a query or the synthetic clinic to validated appointments."""
