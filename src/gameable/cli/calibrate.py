"""`gameable calibrate`."""


def command() -> None:
    raise NotImplementedError
