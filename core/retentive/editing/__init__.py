"""Correcting and forgetting what is stored, in every copy that Retentive made of it."""
