"""What an operator watches: readings of a server, and the port that shows them to Prometheus."""
