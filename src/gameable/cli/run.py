"""`gameable run`."""


def command() -> None:
    raise NotImplementedError
