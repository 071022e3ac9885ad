"""What the server's and the client's tasks share: reading, sending, ticking and failing."""
