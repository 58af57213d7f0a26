"""The back end for PostgreSQL. Importing it does not import the driver."""
