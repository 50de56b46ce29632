"""Paths and addresses, audit.toml, and the safe writing of tables and results."""
