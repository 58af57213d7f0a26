"""Ways to look inside a memory: HTML for notebooks, and tables for analysis."""
