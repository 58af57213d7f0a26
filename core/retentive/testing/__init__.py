"""Tests that an adapter keeps the contract."""
