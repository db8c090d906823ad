"""Words and embeddings."""
