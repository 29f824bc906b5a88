"""The fast beat: drafting, judging and publishing all that answering needs."""
