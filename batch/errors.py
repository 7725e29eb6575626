"""What can go wrong in a sweep once its input has been accepted."""


class SweepError(RuntimeError):
    """The sweep could not go on: every run failed, or its workers were lost."""


class FailedRunsWarning(UserWarning):
    """Some runs raised an error. `Sweep.failures` lists them, and the summary is of the others."""
