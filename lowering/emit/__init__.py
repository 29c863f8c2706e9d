"""Turns a schedule into vector code for each unit, and writes it as DFIR."""
