"""Checks a normal form and reads it into loop nests over whole buffers."""
