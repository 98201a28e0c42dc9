"""`python -m congener_service` is the `congener` command."""

from congener_service.cli.main import main

if __name__ == "__main__":
    main()
