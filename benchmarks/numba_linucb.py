"""The LinUCB that a competent user would write in Numba, with alpha and the ridge both 1.

It keeps each arm's inverse by Sherman-Morrison, checks nothing, and gives no propensity.
"""

import numpy as np
from numba import njit

jit = njit(fastmath=True, error_model="numpy")


def start(n_arms, n_features):
    """Each arm's inverse of I + sum x x', and its coefficients."""
    return np.tile(np.eye(n_features), (n_arms, 1, 1)), np.zeros((n_arms, n_features))


@jit
def select(inverses, thetas, x):
    best, top = 0, -1e300
    for arm in range(len(thetas)):
        mean, variance = 0.0, 0.0
        for i in range(len(x)):
            product = 0.0
            for j in range(len(x)):
                product += inverses[arm, i, j] * x[j]
            mean += thetas[arm, i] * x[i]
            variance += product * x[i]
        index = mean + np.sqrt(variance)
        if index > top:
            best, top = arm, index
    return best


@jit
def update(inverses, thetas, arm, reward, x):
    inverse, theta, u = inverses[arm], thetas[arm], np.empty(len(x))
    error, divisor = reward, 1.0
    for i in range(len(x)):
        product = 0.0
        for j in range(len(x)):
            product += inverse[i, j] * x[j]
        u[i] = product
        error -= theta[i] * x[i]
        divisor += product * x[i]
    for i in range(len(x)):
        gain = u[i] / divisor
        theta[i] += gain * error
        for j in range(len(x)):
            inverse[i, j] -= gain * u[j]
