"""`gameable audit`."""


def command() -> None:
    raise NotImplementedError
