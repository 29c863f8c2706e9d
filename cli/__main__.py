"""`python -m stickwise.cli`, which exits in the ordinary way and so suits profilers."""

from . import main

if __name__ == "__main__":
    raise SystemExit(main())
