"""The classes and functions that users call. They check arguments, call the layers below, and return tables."""
