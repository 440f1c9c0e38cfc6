"""Blocks: runs of parameters that one kernel family serves, with their names, starts and symmetries."""
