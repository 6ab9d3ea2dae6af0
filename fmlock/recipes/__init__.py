"""What fmlock knows of projects' own tools, and the set-up and check that it proposes from that."""
