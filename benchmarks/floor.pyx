# cython: language_level=3, binding=False
"""The least that a compiled select() and update() with Policy's signatures can cost."""


cdef class Empty:
    def select(self, among=None):
        return 0

    def update(self, arm, reward, propensity=None):
        pass
