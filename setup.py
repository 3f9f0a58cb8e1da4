"""Compile every .pyx under cbandit/. Set CBANDIT_CHECKED=1 for a build with bounds checks."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CHECKED = os.environ.get("CBANDIT_CHECKED") == "1"
BUILD = "build/checked" if CHECKED else "build"  # neither may reuse the other's files
JOBS = min(os.process_cpu_count() or 1, 16)

DIRECTIVES = {
    "language_level": 3,
    "binding": False,  # plain method descriptors are cheaper to call
    "embedsignature": True,
    "embedsignature.format": "clinic",
    "auto_pickle": False,
    "autotestdict": False,
    "boundscheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "freethreading_compatible": True,
}

# No fast-math, which drops NaN checks, and no fused multiply-add, which would make results
# depend on the processor.
GCC_FLAGS = ["-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off", "-fvisibility=hidden"]
GCC_FLAGS += ["-O1", "-g"] if CHECKED else ["-O3", "-g0"]
if sys.platform == "linux":
    GCC_FLAGS.append("-fno-plt")  # one jump fewer in each call to Python or libm
MSVC_FLAGS = ["/O2", "/fp:precise"]


class BuildExtensions(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or JOBS

    def run(self) -> None:
        """Translate here, so that reading the metadata or making an sdist compiles nothing."""
        translated = cythonize(
            self.extensions,
            build_dir=f"{BUILD}/cython",
            compiler_directives=DIRECTIVES,
            nthreads=self.parallel,
            force=bool(self.force),
            quiet=not self.verbose,
        )
        sources = {extension.name: extension.sources for extension in translated}
        for extension in self.extensions:
            extension.sources = sources[extension.name]
        super().run()

    def build_extensions(self) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        if is_msvc and not self.compiler.initialized:
            self.compiler.initialize()  # or the build's threads would race to do it
        flags = MSVC_FLAGS if is_msvc else GCC_FLAGS
        for extension in self.extensions:
            # cbandit.core.native.vector loads such a module only on a processor that has AVX2.
            if extension.name.endswith("_avx2") and self.plat_name.endswith(("x86_64", "amd64")):
                extension.extra_compile_args = ["/arch:AVX2" if is_msvc else "-mavx2"]
            if sys.platform == "linux":  # unlinked, exp and log bind to glibc's slower old versions
                extension.libraries = ["m"]
            extension.include_dirs = [numpy.get_include()]
            extension.extra_compile_args = flags + extension.extra_compile_args
        super().build_extensions()


if __name__ == "__main__":  # on macOS and Windows, Cython's worker processes import this file
    setup(
        ext_modules=[
            Extension(".".join(source.with_suffix("").parts), [source.as_posix()])
            for source in sorted(Path("cbandit").rglob("*.pyx"))
        ],
        cmdclass={"build_ext": BuildExtensions},
        options={"build": {"build_base": BUILD}},
    )
