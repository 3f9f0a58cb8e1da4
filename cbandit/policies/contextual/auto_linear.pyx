"""A linear model of each arm's reward that scales its own features and learns its own ridge.

Numbers are standardised over all arms, and rewards are centred. The constant has a prior worth one
reward, and every slope one worth `ridge` rewards. With mu an arm's prediction, sigma the standard
error of that, and top the largest mu + sigma, its chance is in proportion to

    (sigma / (top - mu))^8.

That is 1 for the arm that LinUCB would play, and falls as an arm's hope of being best does.
"""

from libc.math cimport INFINITY, exp2, log, log2, round, sqrt

from cbandit.policies.contextual.columns cimport Columns, width_of
from cbandit.policies.contextual.linear cimport LinearPolicy
from cbandit.policies.contextual.moments cimport sums_of
from cbandit.policies.contextual.regression cimport Fit

cdef double FIRMNESS = 6.0  # How firmly the ridge is held to its first guess.
cdef double NOTCHES = 2.0  # The ridge is the first guess times a power of 2^(1 / NOTCHES).


cdef class AutoLinear(LinearPolicy):
    """The contextual policy to use, with nothing to scale or tune. It takes any finite rewards.

    Args:
        arms: A number of arms, distinct labels, or a dict from each label to its attributes.
        context: A dict from each feature's name to `float` or to the list of its categories; or the
            number of features in a plain vector. features_of() reads it off a table.
        attributes: The same for the arms' attributes; by default read off their values. Arms with
            attributes share one model, so that a new arm is good from the start.
        attribute_values: The arms' attributes as a table, with a row for each.
        seed, min_probability, salt, half_life: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid or past a limit, as the message says.

    Example:
        >>> policy = cb.AutoLinear(["red", "green"], {"country": ["DE", "FR"], "age": float})
        >>> visitor = {"country": "DE", "age": 31}
        >>> arm, propensity = policy.choose(visitor)
        >>> policy.update(arm, 1.0, visitor, propensity)
    """

    def __init__(self, arms, context, *, attributes=None, attribute_values=None, seed=None,
                 min_probability=0.0, salt=None, half_life=None):
        self.is_robust = True
        self.set_up(
            arms, context, attributes, attribute_values, seed, min_probability, salt, half_life
        )

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef Py_ssize_t i
        cdef double ratio, top = -INFINITY, noise = sqrt(self.noise())
        if not self.reward_variance > 0:  # Until two rewards differ, nothing sets a scale.
            for i in range(n):
                out[i] = 1.0
            return 0
        self.predict(arms, n)
        cdef const double* mean = self.mean
        cdef const double* variance = self.variance
        for i in range(n):
            out[i] = noise * sqrt(variance[arms[i]])
        for i in range(n):
            top = max(top, mean[arms[i]] + out[i])
        for i in range(n):
            ratio = out[i] / max(top - mean[arms[i]], out[i])
            ratio *= ratio
            ratio *= ratio
            out[i] = ratio * ratio
        return 0

    cdef void fit(self) noexcept nogil:
        """The first guess of the ridge is a quarter of the total variance of the scaled columns."""
        cdef double variance = (1.0 + standardise(&self.visitor)) * (1.0 + standardise(&self.item))
        cdef double guess = 0.25 * max(variance - 1.0, 1.0)
        self.constant_ridge, self.reward_centre = 1.0, self.reward_mean
        if self.reward_variance > 0:
            find_ridge(self, guess)
        else:
            self.ridge = guess
            self.solve()

    cdef void fit_offsets(self) noexcept nogil:
        """MacKay's fixed point, as for the slopes, with one more arm that agrees with their
        ridge."""
        cdef Py_ssize_t arm
        cdef double n, share, freedom, squares
        self.offset_ridge = self.ridge
        for _ in range(10 if self.reward_variance > 0 else 0):
            freedom, squares = 1.0, self.noise() / self.ridge
            for arm in range(self.stats.n_arms):
                n = max(sums_of(self, arm, 0)[0], 0.0)
                share = 1.0 / (n + self.offset_ridge)
                freedom += n * share
                squares += (share * self.residuals[arm]) ** 2
            self.offset_ridge = freedom * self.noise() / squares


cdef double standardise(Columns* columns) noexcept nogil:
    """Returns the sum of the scaled columns' variances. Indicators stay as they are, mostly 0."""
    cdef Py_ssize_t feature, j = 1
    cdef double total = columns.n_segments > 0
    for feature in range(columns.n_features):
        for _ in range(width_of(columns, feature)):
            if columns.levels[feature] == 0:
                columns.centre[j] = columns.average[j]
                columns.scale[j] = 1.0 / sqrt(columns.variance[j]) if columns.variance[j] else 0.0
            total += columns.variance[j] * columns.scale[j] * columns.scale[j]
            j += 1
    return total


cdef bint wants_more(AutoLinear self, double guess, double notch) noexcept nogil:
    """Solve with this ridge, and say whether a larger one would make the data likelier. By MacKay,
    the slope of the log evidence in ln ridge is half of freedom - ridge |theta|^2 / noise. The last
    term is a prior. Without it the first rewards, which show no slopes, would stop exploration."""
    self.ridge = guess * exp2(notch / NOTCHES)
    cdef Fit fit = self.solve()
    cdef double slope = fit.freedom - self.ridge * (fit.squares / self.noise())
    return slope >= FIRMNESS * log(self.ridge / guess)


cdef void find_ridge(AutoLinear self, double guess) noexcept nogil:
    """Leave it solved at the highest notch that wants more. The search gallops from the last answer
    and then bisects, so it usually takes two solves, and where it starts does not change its
    result. Below the floor, rounding in the sums of collinear columns would outweigh the ridge."""
    cdef double floor = round(NOTCHES * log2(max(1e-8 * self.weight, 1e-3) / guess))
    cdef double ceiling = max(floor, 0.0) + 40.0 * NOTCHES
    cdef double notch = round(NOTCHES * log2(self.ridge / guess)) + 1.0 if self.ridge > 0 else 1.0
    cdef double low = -INFINITY, high = INFINITY, stride = 1.0
    while True:
        notch = min(max(notch, floor), ceiling)
        if wants_more(self, guess, notch) or notch == floor:
            low = notch
        else:
            high = notch
        if high - low <= 1 or low == ceiling:
            break
        if high == INFINITY:
            notch = low + stride
        elif low == -INFINITY:
            notch = high - stride
        else:
            notch = low + round((high - low) / 2)
        stride *= 2.0
    if notch != low:
        wants_more(self, guess, low)
