"""Panels of observations: their units, columns and times."""
