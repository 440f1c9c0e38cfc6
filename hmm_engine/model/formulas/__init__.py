"""Formulas: from text to design matrices, without running any of the text as code."""
