"""The routes of mem0's hosted API, so that its clients work with only `host` and the key changed."""

from retentive.server.mem0.routes import router

__all__ = ["router"]
