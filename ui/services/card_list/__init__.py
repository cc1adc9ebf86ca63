"""Reads the CSV list of cardholders that an access-control panel exports.

No message quotes a cell, because any cell of a misaligned row may be a card number.
"""
