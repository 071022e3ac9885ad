"""Saves: a world as bytes, and back. docs/saving.md has the format."""
