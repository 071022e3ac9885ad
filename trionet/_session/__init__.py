"""A player's streams of messages, which outlive any one link. No I/O."""
