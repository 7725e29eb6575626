"""`gameable sweep`."""


def command() -> None:
    raise NotImplementedError
