"""The built-in summary: what was asked, decided and done, with the exact values still of use. It calls no model."""

from retentive.context.digest.selection import Digest

__all__ = ["Digest"]
