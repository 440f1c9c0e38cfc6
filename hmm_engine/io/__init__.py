"""Files: a reader for each format, the panel that `reading` makes of their columns, and what is written."""
