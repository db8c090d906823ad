"""The check on the baselines' settings."""


class PositiveSettings:
    """A dataclass whose fields are numbers above zero, or None for a default."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 < value < float("inf"):
                raise ValueError(f"{type(self).__name__}'s {name} must be a positive number, not {value}.")
