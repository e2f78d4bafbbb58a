"""`python -m rankfill`."""

from rankfill.cli import main

if __name__ == "__main__":
    main()
