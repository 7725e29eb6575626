"""A script for each result of `reproduce field`. Each uses the public interface alone, and runs as it is."""
