"""A production desk under a storm of made-up people, for the load and fault benchmarks."""
