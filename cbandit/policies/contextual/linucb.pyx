"""LinUCB with a model for each arm (Li, Chu, Langford and Schapire, 2010).

With A = ridge I + the sum of x x' over an arm's rewards, and theta = inv(A) times the sum of r x,
it plays the largest theta.x + alpha sqrt(x' inv(A) x).
"""

from libc.math cimport sqrt

from cbandit.core.inputs.checks cimport real_between
from cbandit.core.native.doubles cimport mark_largest
from cbandit.policies.contextual.linear cimport LinearPolicy


cdef class LinUCB(LinearPolicy):
    """The textbook's LinUCB, which suits features and rewards of about unit size.

    A plain vector is used as it is. Named features also get a constant.

    Args:
        arms, context, attributes, attribute_values: As in AutoLinear.
        alpha: The width of the confidence bound.
        ridge: The penalty on each coefficient's square.
        seed, min_probability, salt, half_life: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid or past a limit, as the message says.

    Example:
        >>> policy, x = cb.LinUCB(10, context=3), [1.0, 0.5, -0.2]
        >>> policy.update(policy.select(x), 1.0, x)
    """

    cdef double alpha

    def __init__(self, arms, context, *, alpha=1.0, ridge=1.0, attributes=None,
                 attribute_values=None, seed=None, min_probability=0.0, salt=None, half_life=None):
        width = real_between("alpha", alpha, 0, 1e50)
        penalty = real_between("ridge", ridge, 1e-12, 1e50)
        self.set_up(
            arms, context, attributes, attribute_values, seed, min_probability, salt, half_life
        )
        self.alpha, self.given_ridge = width, penalty

    cdef dict parameters(self):
        return LinearPolicy.parameters(self) | {"alpha": self.alpha, "ridge": self.given_ridge}

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef Py_ssize_t i
        self.predict(arms, n)
        for i in range(n):
            out[i] = self.mean[arms[i]] + self.alpha * sqrt(self.variance[arms[i]])
        mark_largest(out, n)
        return 0
