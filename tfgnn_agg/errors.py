"""The error for input that a user can put right."""


class InputError(ValueError):
    """A file, name or option that cannot be used. The message names the cause and the fix.

    The command prints the message alone, with no traceback.
    """
