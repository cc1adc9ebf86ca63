"""The pages. Each reads a form or a query, calls functions of the API, and renders or redirects."""
