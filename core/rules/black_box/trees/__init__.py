"""Models that are sums of trees, read from their libraries so that they can be searched exactly."""
