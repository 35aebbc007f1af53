"""A durable queue of tasks, which people and agents fill and any number of processes work off."""
