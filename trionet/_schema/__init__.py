"""What a game declares, once, for both sides."""
