"""The study of C5's clusters: how many to have, who is in them, and what they track."""
