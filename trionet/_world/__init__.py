"""The server's entities, in columns, as game code changes them."""
