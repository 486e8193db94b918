"""Times towline beside its peers."""
