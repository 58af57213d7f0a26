"""The classes and functions that an application starts from."""
