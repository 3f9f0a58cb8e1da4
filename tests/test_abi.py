"""The .pxd files that other modules compile against change only with the ABI version.

After changing one, raise the version and record the new digest with

    python tests/test_abi.py

Add --same-version if no release has that version yet.
"""

import hashlib
import re
import sys
from importlib.util import find_spec
from pathlib import Path

PACKAGE = Path(find_spec("cbandit").origin).parent
RECORD = Path(__file__).with_name("abi.txt")
CIMPORT = re.compile(r"^(?:from|cimport) cbandit\.([\w.]+)", re.MULTILINE)
COMMENT = re.compile(r'(""".*?""")|#(?! cython:)[^\n]*', re.DOTALL)  # strings may hold C code


def public_sources(package):
    """The code of __init__.pxd and of every .pxd that it reaches."""
    sources, modules = {}, ["__init__"]
    for module in modules:
        if module not in sources:
            text = (package / f"{module.replace('.', '/')}.pxd").read_text(encoding="utf-8")
            lines = COMMENT.sub(r"\1", text).splitlines()
            sources[module] = [line.rstrip() for line in lines if line.strip()]
            modules += CIMPORT.findall(text)
    return sources


def declared_version(package):
    return int(re.search(r"abi\.version_(\d+)", (package / "core/abi.pxd").read_text())[1])


def fingerprint(package):
    digest = hashlib.sha256(repr(sorted(public_sources(package).items())).encode()).hexdigest()
    return f"version {declared_version(package)}: {digest}\n"


def test_the_public_headers_are_as_recorded():
    assert fingerprint(PACKAGE) == RECORD.read_text(), __doc__


def test_the_public_headers_reach_no_shortcut():
    assert set(public_sources(PACKAGE)) == {
        "__init__",
        "core.abi",
        "core.base",
        "core.contextual",
        "core.embedding",
        "core.engine.contract",
        "core.native.intrinsics",
        "core.policy",
        "core.random.rng",
        "core.state.schema",
        "core.state.stats",
        "environments.environment",
    }


def test_the_header_and_the_module_have_one_version():
    from cbandit.core import abi

    assert declared_version(PACKAGE) == abi.VERSION


def test_the_digest_follows_code_but_not_comments(tmp_path):
    for header in PACKAGE.rglob("*.pxd"):
        copy = tmp_path / header.relative_to(PACKAGE)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(header.read_bytes())
    header = tmp_path / "core/engine/contract.pxd"  # reached only through other headers
    text = header.read_text()
    header.write_text(f"{text}\n# A remark.\n")
    assert fingerprint(tmp_path) == fingerprint(PACKAGE)
    header.write_text(text.replace("struct Traits:\n", "struct Traits:\n    int extra\n"))
    assert fingerprint(tmp_path) != fingerprint(PACKAGE)


def record(package, same_version):
    if fingerprint(package) != RECORD.read_text() and not same_version:
        version = declared_version(package)
        for name, prefix in ("abi.pxd", "version_"), ("abi.py", "VERSION = "):
            path = package / "core" / name
            path.write_text(
                path.read_text().replace(f"{prefix}{version}", f"{prefix}{version + 1}")
            )
    RECORD.write_text(fingerprint(package))
    print(RECORD.read_text(), end="")


if __name__ == "__main__":
    record(Path(__file__).parents[1] / "cbandit", "--same-version" in sys.argv)
