"""Where rows live: a local folder, or object storage."""
