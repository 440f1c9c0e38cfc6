"""Maximising the objective from one start: EM first, then quasi-Newton steps in EM's own metric."""
