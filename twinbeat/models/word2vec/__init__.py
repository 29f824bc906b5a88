"""Training word2vec on many threads, with one result."""
