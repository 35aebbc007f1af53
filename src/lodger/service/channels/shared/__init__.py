"""What several channels are built from."""
