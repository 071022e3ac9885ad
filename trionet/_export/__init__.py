"""What a TypeScript client needs of a Python game: its types, and calls of its functions."""
