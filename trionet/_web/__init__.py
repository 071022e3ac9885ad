"""Lets browsers in: their datagrams reach the server through tunnels, still sealed."""
