"""The widgets of the clinic window."""
