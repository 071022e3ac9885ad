"""Hosting from behind a NAT: the relay, and the sockets through which host and guest use it."""
