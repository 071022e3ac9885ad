"""Many servers as one: the directory that they share, and a member's talk with it."""
