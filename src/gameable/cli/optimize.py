"""`gameable optimize`."""


def command() -> None:
    raise NotImplementedError
