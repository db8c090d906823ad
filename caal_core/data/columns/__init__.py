"""The roles of a table's columns, and their features."""
