"""The routes under /api/v1. Their docstrings and types become the OpenAPI description."""
