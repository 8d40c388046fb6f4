"""Who runs this process."""


def login_name() -> str:
    """Give the user's name on this machine. It is empty if they have none, as in some containers."""
    import getpass  # Few commands need it.

    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return ""
