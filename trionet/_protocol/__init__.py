"""What travels: packets, snapshots and inputs, as both ends write and read them."""
