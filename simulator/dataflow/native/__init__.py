"""The part of the DFIR executor that runs as machine code: instruction handlers and the scheduler."""
