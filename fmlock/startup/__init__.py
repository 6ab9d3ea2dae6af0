"""What runs when a session gets the home: local steps, the network worker, and the digest."""
