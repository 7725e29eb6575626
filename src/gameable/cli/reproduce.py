"""`gameable reproduce`."""


def command() -> None:
    raise NotImplementedError
