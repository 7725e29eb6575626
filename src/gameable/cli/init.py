"""`gameable init`."""


def command() -> None:
    raise NotImplementedError
