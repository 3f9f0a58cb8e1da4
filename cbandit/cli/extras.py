"""The check for optional packages."""

from importlib.util import find_spec


def require(purpose: str, *packages: str) -> None:
    """Asked as each is needed: some platforms have no wheel of DuckDB or Matplotlib."""
    if missing := [package for package in packages if find_spec(package) is None]:
        raise ModuleNotFoundError(
            f"{purpose} needs {' and '.join(missing)}. "
            'Install the cli extra: pip install "cbandit[cli]"'
        )
