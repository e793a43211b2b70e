"""Why a file cannot be handled."""


class SourceError(Exception):
    """A file that must be left as it is. The message is one line: the cause, without the path."""


def cause(error: OSError) -> str:
    """What the operating system said, fit for the middle of a sentence."""
    if isinstance(error, FileNotFoundError):  # Windows has several longer ways to say so
        return "no such file or directory"
    return (error.strerror or str(error)).lower()
