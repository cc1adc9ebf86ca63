"""Card readers and the link to an access-control panel."""
