"""Runs a `Rig` for real: as a server, on one core or many, and as a crowd of bots."""
