"""`python -m panelforge`."""

from panelforge.client.cli.main import main

if __name__ == "__main__":
    main()
