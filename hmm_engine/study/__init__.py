"""Simulation studies: scenarios crossed with estimators and replicates."""
