"""`footfall export`: all that a gallery stores about one person, as a zip archive that they can read."""
