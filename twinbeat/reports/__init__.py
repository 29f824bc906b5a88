"""What people read: the artifact of each run, and its pictures."""
