"""`python -m picklefix`"""

from picklefix_cli.main import main

if __name__ == "__main__":
    main()
