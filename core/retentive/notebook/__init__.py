"""How results look in a Jupyter notebook."""
