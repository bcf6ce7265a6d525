"""`python -m panelforge`."""

from panelforge.client.cli import main

if __name__ == "__main__":
    main()
