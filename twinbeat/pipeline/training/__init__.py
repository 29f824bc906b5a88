"""The slow beat: fitting model versions, judging them, and recording which are in use."""
