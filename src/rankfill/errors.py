"""The errors that rankfill raises on purpose."""


class InputError(ValueError):
    """Bad input. The message gives the cause, the place and the remedy."""


class MissingExtraError(ImportError):
    """A feature needs an optional dependency. The message gives the install command."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the "{extra}" extra. From a clone of rankfill: pip install ".[{extra}]"')
