"""The check for optional packages."""

from importlib.util import find_spec


def require(purpose: str, *packages: str) -> None:
    """Raise ModuleNotFoundError, with the remedy, unless these packages are installed.

    Each is checked only when it is needed, since some platforms lack DuckDB or the like.
    """
    if missing := [package for package in packages if find_spec(package) is None]:
        raise ModuleNotFoundError(
            f"{purpose} needs {' and '.join(missing)}. "
            'Install the cli extra: pip install "cbandit[cli]"'
        )
