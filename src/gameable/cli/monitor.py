"""`gameable monitor`."""


def command() -> None:
    raise NotImplementedError
