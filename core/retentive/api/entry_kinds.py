"""Declares the kinds of entry that opening a store would not otherwise import.

An `Entry` subclass registers its row type when its module is imported, and export, erasure, retention and search must
know every type. So entries live below the services that are loaded on demand, and a test checks that none is missed.
"""

from retentive.data import api_keys, heartbeats, key_value, sessions, stored_tools  # noqa: F401
