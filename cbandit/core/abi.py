"""Refuses modules that were compiled against other .pxd files: see abi.pxd."""

VERSION = 2


def __getattr__(name: str) -> type:
    if not name.startswith("version_"):
        raise AttributeError(name)
    built_for = name.removeprefix("version_")
    if built_for != str(VERSION):
        raise ImportError(
            f"this module was compiled against version {built_for} of cbandit's C interface, but "
            f"the installed cbandit has version {VERSION}: rebuild the module from its .pyx files"
        )
    return object
