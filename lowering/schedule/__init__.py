"""Decides where and when everything happens: fusion, tiles, cores, buffers and signals."""
