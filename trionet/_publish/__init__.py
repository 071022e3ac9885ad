"""The server's side of state and inputs: from the world's frames to each player's bytes."""
