"""LinearPolicy: setting a linear policy up, when it refits, and showing what it has learned.

The sums are always current. The regression is solved from them whenever the rewards have grown by a
quarter, and after a merge or ageing; in between, each reward is one step.
"""

cimport cbandit.core.lifecycle as lifecycle
from cbandit.core.engine.caches cimport is_stale, set_stale
from cbandit.core.engine.contract cimport STATISTICS
from cbandit.core.engine.internals cimport labels_of
from cbandit.core.engine.mask cimport list_visible
from cbandit.core.inputs.arrays cimport copy_to_array, data_of
from cbandit.core.inputs.features cimport Features
from cbandit.core.inputs.labels cimport make_labels
from cbandit.core.locking cimport writing
from cbandit.core.native.doubles cimport overwrite
from cbandit.core.native.triangle cimport padded, row_start
from cbandit.core.state.schema cimport TUNING, Schema
from cbandit.policies.contextual.columns cimport first_column, is_clipped, lay_out, storable
from cbandit.policies.contextual.early_rows cimport (
    declare_early,
    empty_early,
    fade_early,
    is_early,
    keep_early,
)
from cbandit.policies.contextual.moments cimport (
    attributes_of,
    count_models,
    sums_width,
    triangular,
)
from cbandit.policies.contextual.prediction cimport entries_of
from cbandit.policies.contextual.ranges cimport set_ranges, watch
from cbandit.policies.contextual.regression cimport inverse_of

import numpy as np

from cbandit.policies.contextual import declarations

cdef enum:
    MAX_COLUMNS = 2_001  # With the constant.
    MAX_CELLS = 1 << 27  # Of all arms together: a gigabyte.
    MAX_SEGMENT_CELLS = 1 << 24  # Of one arm.

cdef double GROWTH = 0.25
cdef double NOISE_PRIOR = 10.0  # The noise starts as this many rewards of the pooled variance.


cdef class LinearPolicy(PredictingPolicy):
    cdef int set_up(
        self, arms, context, attributes, attribute_values, seed, min_probability, salt, half_life
    ) except -1:
        if self.labels is not None:
            raise RuntimeError("this policy is already set up: make a new one instead")
        attributes, attribute_values = declarations.attributes_given(
            arms, attributes, attribute_values
        )
        self._features = Features("context", context)
        self.shares_model = attributes is not None
        self._attributes = Features("attributes", attributes if self.shares_model else {})
        lay_out(&self.visitor, self._features, not self.shares_model)
        lay_out(&self.item, self._attributes, False)
        self.size = self.visitor.n * self.item.n
        set_limits(self)
        self.traits.has_context, self.traits.n_features = True, self.visitor.n_features
        lifecycle.set_up(
            self, arms, seed, min_probability, salt, lifecycle.NO_SUCH_KEYWORD,
            lifecycle.NO_SUCH_KEYWORD, half_life,
        )
        self.traits.built_in, self.traits.evidence = True, STATISTICS
        if self.shares_model:
            labels = labels_of(self).as_tuple()
            rows = declarations.attribute_rows(self._attributes, attribute_values, labels, arms)[1]
            store_attributes(self, 0, <double*>data_of(rows), len(rows))
        return 0

    cdef int declare(self, Schema schema) except -1:
        PredictingPolicy.declare(self, schema)
        schema.scalar(&self.is_fitted, "is_fitted", TUNING)
        schema.scalar(&self.until_refit, "until_refit", TUNING)
        return declare_early(self, &self.early, schema)

    cdef dict parameters(self):
        cdef dict keywords = {"context": declarations.as_saved(self._features)}
        if self.shares_model:  # The values are a field, which is copied and saved with the others.
            keywords["attributes"] = declarations.as_saved(self._attributes)
            keywords["attribute_values"] = {}
        return keywords

    def _arm_settings(self):
        if not self.shares_model:
            return {}
        values = self._attributes.decoded(attribute_rows(self).tolist())
        return {"attribute_values": dict(zip(labels_of(self).as_tuple(), values))}

    def _fallbacks(self):
        """An attribute is counted once for each arm that lacks it."""
        counts = PredictingPolicy._fallbacks(self)
        if self.shares_model:
            names = self._attributes.names or range(self.item.n_features)
            for name, count in zip(names, np.isnan(attribute_rows(self)).sum(0).tolist()):
                counts[name] = counts.get(name, 0) + count
        return counts

    def set_arms(self, arms, **settings):
        """As in Policy, and arms that stay take any attributes that are given for them.

        Args:
            arms: Distinct labels, a number of arms, or a dict from each label to its attributes.
            settings: `attributes`, as a dict by label or as a table like `attribute_values`; and
                `min_probability`, as in Policy.

        Raises:
            TypeError, ValueError: As in add_arm(), or there is no arm.

        Example:
            >>> shop = cb.AutoLinear({"cap": {"price": 12}, "bag": {"price": 30}}, {"age": float})
            >>> shop.set_arms({"cap": {"price": 9}, "boots": {"price": 80}})
            >>> shop.settings["attribute_values"]
            {'cap': {'price': 9.0}, 'boots': {'price': 80.0}}
        """
        if not self.shares_model:
            return PredictingPolicy.set_arms(self, declarations.only_labels(arms), **settings)
        labels = make_labels(arms).as_tuple()
        values = settings.pop("attributes", arms if isinstance(arms, dict) else {})
        given, rows = declarations.attribute_rows(self._attributes, values, labels, arms, True)
        settings["attributes"] = dict(zip(given, self._attributes.decoded(rows.tolist())))
        with writing(self):
            lifecycle.set_arms(self, arms if hasattr(arms, "__len__") else labels, settings)
            known = attribute_rows(self)
            places = np.array([labels_of(self).look_up(label) for label in given], np.intp)
            if not np.array_equal(known[places], rows, equal_nan=True):
                known[places] = rows
                store_attributes(self, 0, <double*>data_of(known), len(known))
                outdate(self)

    def _features_text(self):
        return declarations.described(self._features, self._attributes)

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        if self.shares_model:
            if "attributes" not in settings:
                raise TypeError("the arms have attributes, so add_arm() needs attributes=")
            self._attributes.read(settings.pop("attributes"), self.u, -1)
            store_attributes(self, arm, self.u, 1)
            if is_clipped(&self.item, self.u):  # A survey of the catalogue will judge it.
                outdate(self)
        return PredictingPolicy.admit(self, arm, settings)

    cdef Py_ssize_t round_cost(self) noexcept nogil:
        return count_models(self) * row_start(self.size) + self.stats.n_arms * self.item.n

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        self.add_row(arm, reward, 1.0, True)
        return 0

    cdef void add_row(
        self, Py_ssize_t arm, double reward, double weight, bint fresh
    ) noexcept nogil:
        if self.in_batch:
            outdate(self)
        elif is_stale(self):
            catch_up(self)
        self.looks += 1.0
        if is_early(self, &self.early):
            if keep_early(self, &self.early, arm, reward, weight, fresh):
                self.until_refit = 0.0
            else:
                take_in(self, arm, reward, weight)
            set_ranges(&self.ranges, &self.visitor)
        else:
            if self.is_robust and fresh:
                if watch(&self.ranges, &self.visitor, self.context, self.weight):
                    self.until_refit = 0.0
            take_in(self, arm, reward, weight)
        self.weight += weight
        self.until_refit -= weight > 0
        if self.until_refit <= 0 or self.reward_variance == 0 and reward != self.reward_mean:
            outdate(self)
            if self.in_batch:
                survey(self)

    cdef void plan_batch(self, Py_ssize_t rows) noexcept nogil:
        """Steps are wasted if a refit falls due anyway, or would be cheaper. A batch then only
        keeps the ranges current."""
        cdef Py_ssize_t steps_a_refit = count_models(self) * self.size
        cdef bint refits = not self.is_fitted or rows > min(self.until_refit, steps_a_refit)
        self.in_batch = rows > 1 and refits
        if self.in_batch and not self.is_fitted:
            survey(self)

    cdef void fade(self, double factor) noexcept nogil:
        PredictingPolicy.fade(self, factor)
        fade_early(self, &self.early, factor)
        if factor < 1e-100:  # Nothing is left, so the next rows are as the first.
            empty_early(self, &self.early, True)
        outdate(self)

    def _take_origin(self, origin):
        PredictingPolicy._take_origin(self, origin)
        empty_early(self, &self.early, self.stats.rounds == 0)
        outdate(self)

    cdef int refresh(self) except -1 nogil:
        catch_up(self)
        return 0

    cdef void fit(self) noexcept nogil:
        """The textbook's: columns as they are, and no constant for plain vectors."""
        self.ridge = self.constant_ridge = self.given_ridge
        self.visitor.scale[0] = self.shares_model or (<Features>self._features).names is not None
        self.solve()

    cdef void fit_offsets(self) noexcept nogil:
        self.offset_ridge = self.ridge

    cdef double noise(self) noexcept nogil:
        cdef double squares = max(self.residual_squares, 0.0) + NOISE_PRIOR * self.reward_variance
        return squares / (max(self.weight, 0.0) + NOISE_PRIOR)

    cdef double expect(self, double* out) except? -1 nogil:
        if is_stale(self):
            catch_up(self)
        self.predict(list_visible(self), self.stats.n_arms)
        overwrite(out, self.mean, self.stats.n_arms)
        return self.reward_centre

    def coefficients(self):
        """{arm: {feature: effect}}: how each arm's predicted reward moves with the context.

        A number's effect is for one of its own units. A category has a dict, with the effect of
        each of its values against the average. Plain features are numbered from 0.

        Example:
            >>> policy = cb.AutoLinear(["a"], context={"age": float})
            >>> policy.update_many(["a"] * 80, [2 * age for age in range(80)], {"age": range(80)})
            >>> round(policy.coefficients()["a"]["age"], 1)
            2.0
        """
        cdef Features features = self._features
        cdef Py_ssize_t feature, j
        cdef double above
        with writing(self):
            base, effects = probe(self, -1, 0.0), []
            for feature in range(features.n):
                if features.levels[feature]:
                    levels = range(features.levels[feature])
                    effects.append([probe(self, feature, level) - base for level in levels])
                    continue
                j = first_column(&self.visitor, feature)
                if self.visitor.scale[j] == 0:  # It has been constant.
                    effects.append(np.zeros_like(base))
                    continue
                above = self.visitor.average[j] + 1.0 / self.visitor.scale[j]
                above = min(above, self.visitor.high[j])
                step = above - self.visitor.average[j] or np.inf
                effects.append((probe(self, feature, above) - base) / step)
            return declarations.by_arm(labels_of(self).as_tuple(), features, effects)


cdef object probe(LinearPolicy self, Py_ssize_t feature, double value):
    """The predictions for a context that is average but for this feature."""
    context, predictions = np.full(self.visitor.n_features, np.nan), np.empty(self.stats.n_arms)
    if feature >= 0:
        context[feature] = value
    self.see(<double*>data_of(context))
    self.expect(<double*>data_of(predictions))
    return predictions


cdef inline void take_in(
    LinearPolicy self, Py_ssize_t arm, double reward, double weight
) noexcept nogil:
    self.expand_row(self.context, arm)
    if self.is_fitted:
        self.step(arm, reward, weight)
    self.add_to_sums(arm, reward, weight)
    if self.is_fitted and self.shares_model:
        self.find_residual(arm)


cdef inline void outdate(LinearPolicy self) noexcept nogil:
    self.is_fitted = False
    set_stale(self, True)


cdef void survey(LinearPolicy self) noexcept nogil:
    self.survey()
    self.until_refit = max(GROWTH * self.weight, 1.0)


cdef void catch_up(LinearPolicy self) noexcept nogil:
    """Refit if that is due, and give new arms their models or their scaled attributes."""
    cdef Py_ssize_t arm
    cdef bint refits = not self.is_fitted
    if refits:
        survey(self)
        self.fit()
    for arm in range(self.stats.n_arms):
        if self.shares_model:
            if refits or entries_of(self, arm)[0] == 0:
                self.list_entries(arm)
            if refits:
                self.find_residual(arm)
        elif inverse_of(self, arm)[0] == 0:
            self.start_model(arm)
    if refits and self.shares_model:
        self.fit_offsets()
    self.is_fitted, self.looks = True, self.looks + 1.0
    set_stale(self, False)


cdef object attribute_rows(LinearPolicy self):
    rows = copy_to_array(self.arm_attributes, self.stats.n_arms * self.item.n_features)
    return np.where(rows == storable(np.nan), np.nan, rows).reshape(self.stats.n_arms, -1)


cdef void store_attributes(
    LinearPolicy self, Py_ssize_t first, const double* rows, Py_ssize_t n
) noexcept:
    cdef Py_ssize_t i
    for i in range(n * self.item.n_features):
        attributes_of(self, first)[i] = storable(rows[i])


cdef int set_limits(LinearPolicy self) except -1:
    if self.size > MAX_COLUMNS:
        raise ValueError(declarations.too_wide(self.visitor.n, self.item.n, MAX_COLUMNS))
    if sums_width(self) > MAX_SEGMENT_CELLS:
        raise ValueError(
            f"the feature {self._features.names[self.visitor.segment]!r} has "
            f"{self.visitor.n_segments:,} categories, and beside the other features it can have at "
            f"most {MAX_SEGMENT_CELLS // (self.visitor.n + 1):,}"
        )
    cdef Py_ssize_t cells = sums_width(self) + 16  # The rest are the columns of every policy.
    if self.shares_model:
        cells += self.item.n_features + 2 * self.item.n
    else:
        cells += triangular(self.size + 1) + row_start(self.size) + padded(self.size)
    self.traits.most_arms = MAX_CELLS // cells
    return 0
