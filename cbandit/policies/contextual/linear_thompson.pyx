"""Thompson sampling on LinUCB's regression (after Agrawal and Goyal, 2013).

Each arm draws a normal score with the mean theta.x and the variance s^2 x' inv(A) x, and the
largest is played. The noise s^2 is learned from the residuals of all arms.
"""

from libc.math cimport INFINITY, sqrt

from cbandit.core.inputs.checks cimport real_between
from cbandit.core.native.memory cimport free_block, resize_block
from cbandit.core.random.samplers cimport normal
from cbandit.policies.bases.sampling cimport Win, compete
from cbandit.policies.contextual.linear cimport LinearPolicy
from cbandit.policies.numerics.quadrature cimport student_win_chances


cdef class LinearThompson(LinearPolicy):
    """Linear Thompson sampling, which suits features and rewards of about unit size.

    Its propensities are integrals, so choose() is much slower than select().

    Args:
        arms, context, attributes, attribute_values: As in AutoLinear.
        ridge: As in LinUCB.
        seed, min_probability, salt, half_life: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid or past a limit, as the message says.

    Example:
        >>> policy, x = cb.LinearThompson(10, context=3), [1.0, 0.5, -0.2]
        >>> policy.update(policy.select(x), 1.0, x)
    """

    def __init__(self, arms, context, *, ridge=1.0, attributes=None, attribute_values=None,
                 seed=None, min_probability=0.0, salt=None, half_life=None):
        penalty = real_between("ridge", ridge, 1e-12, 1e50)
        self.set_up(
            arms, context, attributes, attribute_values, seed, min_probability, salt, half_life
        )
        self.given_ridge = penalty

    cdef dict parameters(self):
        return LinearPolicy.parameters(self) | {"ridge": self.given_ridge}

    cdef inline double deviation(self) noexcept nogil:
        """While all rewards are 0, so are all means, and any unit is as good as another."""
        return sqrt(self.noise()) if self.noise() > 1e-200 else 1.0

    cdef Py_ssize_t pick_among(self, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil:
        cdef Win win = Win(arms[0], -INFINITY)
        cdef double s = self.deviation()
        cdef Py_ssize_t arm
        self.predict(arms, n)
        for arm in arms[:n]:
            compete(&win, arm, self.mean[arm] + s * sqrt(self.variance[arm]) * normal(&self.rng))
        return win.arm

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        """A normal is Student's t with endless degrees of freedom."""
        cdef double* work = NULL
        cdef double s = self.deviation()
        cdef Py_ssize_t i
        self.predict(arms, n)
        resize_block(&work, 3 * n * sizeof(double))
        try:
            for i in range(n):
                work[i], work[n + i] = self.mean[arms[i]], s * sqrt(self.variance[arms[i]])
                work[2 * n + i] = 1e18
            student_win_chances(work, work + n, work + 2 * n, n, out)
        finally:
            free_block(work)
        for i in range(n):  # No draw is impossible, and a logged propensity is a divisor.
            out[i] = max(out[i], 1e-300)
        return 0
