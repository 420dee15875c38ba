"""From what users supply (options, files and code) to validated specs."""
