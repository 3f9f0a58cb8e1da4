"""The generator against published vectors, and the samplers against SciPy."""

import pickle

import numpy as np
import pytest
from compiling import internals
from scipy import stats
from support import assert_frequencies

import cbandit as cb


def at_state(*words):
    generator = cb.Xoshiro256()
    generator.state = words
    return generator


def test_outputs():
    """From rust-random/rngs, rand_xoshiro."""
    assert at_state(1, 2, 3, 4).random_raw(10).tolist() == [
        41943041,
        58720359,
        3588806011781223,
        3591011842654386,
        9228616714210784205,
        9973669472204895162,
        14011001112246962877,
        12406186145184390807,
        15849039046786891736,
        10450023813501588000,
    ]


def test_splitmix_seeding():
    """From rust-random/rngs, rand_xoshiro."""
    assert list(cb.Xoshiro256(1477776061723855037).state) == [
        1985237415132408290,
        2979275885539914483,
        13511426838097143398,
        8488337342461049707,
    ]


def test_seed_then_jump():
    """From Zig's standard library."""
    generator = cb.Xoshiro256(0)
    assert generator.random_raw(6).tolist() == [
        5987356902031041503,
        7051070477665621255,
        6633766593972829180,
        211316841551650330,
        9136120204379184874,
        379361710973160858,
    ]
    generator.jump()
    assert [generator.random_raw() for _ in range(6)] == [
        12546383998436771774,
        13079797642606086654,
        884571323357002606,
        15856213344682694510,
        2259600110208307707,
        8284983561151321224,
    ]


def test_jumps():
    """From DSCF-1224/xoshiro-fortran."""
    near, far = at_state(0, 0, 0, 1), at_state(0, 0, 0, 1)
    near.jump()
    far.long_jump()
    assert list(near.state) == [
        10614146393759507216,
        16914905296221093457,
        8493061678371221992,
        14294642931971326343,
    ]
    assert list(far.state) == [
        5377613563005357503,
        13159925178301094271,
        5785245730725659723,
        2749693211913999264,
    ]


def test_uniforms_are_the_top_53_bits():
    expected = (cb.Xoshiro256(7).random_raw(100) >> np.uint64(11)) / 2.0**53
    generator = cb.Xoshiro256(7)
    assert [generator.random() for _ in range(100)] == expected.tolist()
    assert (np.random.Generator(cb.Xoshiro256(7)).random(100) == expected).all()


@pytest.mark.parametrize("bound", [3, 3 << 61])
def test_bounded_integers_are_unbiased(bound):
    """Without rejection, 3 * 2**61 would give its residues the chances 3/8, 3/8 and 1/4."""
    generator = cb.Xoshiro256(0)
    draws = np.array([generator.below(bound) for _ in range(20_000)])
    assert_frequencies(np.bincount(draws % 3), np.full(3, 1 / 3))
    assert_frequencies(np.bincount(draws // (bound // 3)), np.full(3, 1 / 3))


def test_pickle_resumes_the_stream():
    generator = cb.Xoshiro256()
    assert pickle.loads(pickle.dumps(generator)).random_raw() == generator.random_raw()
    assert cb.Xoshiro256().state != cb.Xoshiro256().state


@pytest.mark.parametrize("seed", [-1, 2**64, 1.5, "1", True])
def test_bad_seed(seed):
    with pytest.raises((TypeError, ValueError), match="seed must be"):
        cb.Xoshiro256(seed)


@pytest.mark.parametrize("words", [(0, 0, 0, 0), (1, 2, 3), (1, 2, 3, -4), (1, 2, 3, 2**64)])
def test_bad_state(words):
    with pytest.raises(ValueError, match="four 64-bit words"):
        at_state(*words)


@pytest.mark.parametrize(
    ("family", "parameters", "oracle"),
    [
        ("normal", (), stats.norm),
        ("exponential", (), stats.expon),
        *[("gamma", (shape,), stats.gamma) for shape in (0.05, 0.9, 1, 1.3, 7, 1e4, 1e12)],
        *[("beta", ab, stats.beta) for ab in [(1, 1), (0.5, 0.5), (0.05, 3), (40, 2), (1e5, 1e9)]],
        *[("student", (dof,), stats.t) for dof in (1, 1.5, 2, 9, 1e6)],
    ],
)
def test_continuous_samplers(family, parameters, oracle):
    edges = np.array([1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 1 - 1e-3, 1 - 1e-4])
    draws = internals().sample(cb.Xoshiro256(0), family, 300_000, *parameters)
    tally = np.bincount(np.searchsorted(oracle.ppf(edges, *parameters), draws), minlength=55)
    assert_frequencies(tally, np.diff([0, *edges, 1]))


def test_normal_tail():
    """Past the ziggurat's last layer, another method takes over."""
    draws = np.abs(internals().sample(cb.Xoshiro256(1), "normal", 5_000_000))
    edges = np.array([0, 3.4, 3.654, 3.8, 4.0, 4.3, np.inf])
    assert_frequencies(np.histogram(draws, edges)[0], 2 * np.diff(stats.norm.cdf(edges)))


@pytest.mark.parametrize(
    ("n", "p"),
    [
        *[(5, 0.3), (24, 0.5), (99, 0), (99, 1)],
        *[(25, 0.39), (1000, 0.995), (10**12, 3e-12)],  # by inversion
        *[(25, 0.4), (25, 0.5), (1000, 0.99), (100, 0.2), (10**15, 1.7e-14), (900, 0.45)],
    ],
)
def test_binomial(n, p):
    draws = internals().sample(cb.Xoshiro256(0), "binomial", 500_000, n, p).astype(int)
    values = np.arange(min(n, 1000) + 1)
    assert_frequencies(np.bincount(draws, minlength=len(values)), stats.binom.pmf(values, n, p))


def test_exponential_tail():
    draws = internals().sample(cb.Xoshiro256(1), "exponential", 5_000_000)
    edges = np.array([0, 0.03, 0.064, 7.0, 7.697, 8.2, 9.0, 10.5, np.inf])
    assert_frequencies(np.histogram(draws, edges)[0], np.diff(stats.expon.cdf(edges)))


@pytest.mark.parametrize("shape", [1, 2, 5])
def test_gamma_where_rejection_matters(shape):
    """Only far from the mode does the method reject much, so look closely there."""
    levels = np.array([0, 1e-4, 1e-3, 5e-3, 0.02, 0.1, 0.5, 0.9, 0.99, 0.999, 1])
    draws = internals().sample(cb.Xoshiro256(2), "gamma", 3_000_000, shape)
    assert_frequencies(np.histogram(draws, stats.gamma.ppf(levels, shape))[0], np.diff(levels))


@pytest.mark.parametrize(("n", "p"), [(10**5, 0.7), (10**9, 1e-3), (10**15, 0.3), (10**18, 0.5)])
def test_wide_binomial(n, p):
    draws = internals().sample(cb.Xoshiro256(0), "binomial", 500_000, n, p)
    mean, sd = n * p, np.sqrt(n * p * (1 - p))
    edges = np.floor(mean + sd * np.linspace(-4, 4, 41))
    below = stats.binom.cdf(edges, n, p) if n < 10**12 else stats.norm.cdf(edges, mean, sd)
    assert_frequencies(np.bincount(np.searchsorted(edges, draws)), np.diff([0, *below, 1]))
