from Cython.Build import cythonize
from setuptools import setup

import cbandit

setup(
    ext_modules=cythonize(
        "mybandits/*.pyx",
        include_path=[cbandit.get_include()],
        build_dir="build",
        compiler_directives={"freethreading_compatible": True},
    )
)
