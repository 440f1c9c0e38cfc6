"""Panels of observations: their columns, times, formulas and files."""
