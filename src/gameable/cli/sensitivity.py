"""`gameable sensitivity`."""


def command() -> None:
    raise NotImplementedError
