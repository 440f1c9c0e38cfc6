"""What follows from an estimate: covariance, intervals, the bootstrap, tests and goodness of fit."""
