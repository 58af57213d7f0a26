"""Tools that agents call: from a function to a schema, the toolbox, and the tools for memory itself."""
