"""Rows and partitions: everything that is written passes through here on its way to a back end."""
