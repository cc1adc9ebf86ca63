"""The command line, the monitor and the report."""
