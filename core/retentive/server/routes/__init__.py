"""The routes under /api/v1. Each only translates a request into calls on a `Memory`."""
