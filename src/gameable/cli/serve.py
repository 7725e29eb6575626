"""`gameable serve`."""


def command() -> None:
    raise NotImplementedError
