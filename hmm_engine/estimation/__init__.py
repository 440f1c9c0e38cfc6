"""From a model and data sets to estimates: starts, batches of jobs, and the choice among their results."""
