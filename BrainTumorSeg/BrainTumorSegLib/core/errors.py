"""The one error that users are meant to see."""


class InputError(ValueError):
    """The input was refused. The message names the input and the cause, and is fit to show as it is."""
