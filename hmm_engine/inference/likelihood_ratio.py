"""The likelihood-ratio test: by χ² where that holds, else by the parametric bootstrap."""

from dataclasses import replace
from functools import partial
from typing import NoReturn

import numpy as np

from ..arrays import Array, Mask
from ..checks import listed
from ..errors import ModelError
from ..estimation.counting import AT_ZERO, row_totals, unused
from ..estimation.estimate import Fitted
from ..estimation.information import active_inequalities, at_an_end
from ..estimation.labelling import Labels
from ..estimation.options import Options
from ..estimation.progress import Progress
from ..model.blocks.base import ROUND
from ..model.constraints import Forms, Relation
from ..model.formulas.syntax import spelling
from ..model.labels import relabel
from .bootstrap import in_slabs, refit, template_of
from .covariance import unidentified
from .hypothesis import Null
from .nesting import Embedding, embed, rewritten

_ROUNDING = 1e-4
_THIN, _THIN_AT_ZERO = 1, 5  # expected counts, as in Cochran's rule for tables
_THIN_SHARE = 0.1  # of the degrees of freedom


def nested(restricted: Fitted, full: Fitted) -> Embedding:
    embedding = embed(restricted, full)
    shrunk = restricted.structure.spec.shrink or full.structure.spec.shrink  # which counts only a part of its slopes
    if embedding is None or (full.n_params < restricted.n_params and not shrunk):
        raise ModelError(
            "The first model is not a special case of the second. Give the restricted fit first; models that are not "
            "nested can be set side by side with compare()."
        )
    if not (_penalised(restricted, full) or _inequalities(restricted)):
        _refuse_equal_counts(restricted, full)
    return embedding


def statistic(restricted: Fitted, full: Fitted) -> float:
    value = 2 * (full.loglik - restricted.loglik)
    if value < -_ROUNDING and not _penalised(restricted, full):
        raise ModelError(
            f"The full fit's log-likelihood is {-value / 2:.4f} below the restricted one's, so it missed its maximum. "
            "Fit it by the default search, with another seed if need be."
        )
    return max(value, 0.0)


def _penalised(*fits: Fitted) -> bool:
    return any(fit.structure.spec.penalised for fit in fits)


def _inequalities(fit: Fitted) -> list[Relation]:
    return [each for each in fit.structure.relations if not each.equality]


def _refuse_equal_counts(restricted: Fitted, full: Fitted) -> None:
    if full.n_params == restricted.n_params:
        raise ModelError(f"Both models have {full.n_params} free parameters, so there is nothing to test.")


def _not_chi_squared(reason: str) -> NoReturn:
    raise ModelError(
        f"The statistic is not chi-squared here, as {reason}. Use the parametric bootstrap: bootstrap=999."
    )


def check_models(restricted: Fitted, full: Fitted, embedding: Embedding) -> None:
    """Refuse χ² for what the two models are."""
    if restricted.structure.n_classes != full.structure.n_classes:
        _not_chi_squared("the numbers of classes differ")
    if restricted.structure.shape != full.structure.shape:
        _not_chi_squared("the numbers of states differ")
    if _penalised(restricted, full):
        _not_chi_squared("a fit is penalised")
    shared = {spelling(each.text) for each in _inequalities(full)}
    for relation in _inequalities(restricted):
        if spelling(relation.text) not in shared:
            _not_chi_squared(f"{relation.text!r} is an inequality")
    if embedding.on_boundary:
        _not_chi_squared("the restricted model lies on the boundary of the full one")
    _refuse_equal_counts(restricted, full)


def check_estimates(null: Null, full: Fitted, embedding: Embedding) -> None:
    """Refuse χ² for where the two fits lie. States that merge only to keep their labels say nothing of that."""
    restricted = null.best if unidentified(null.estimate) else null.estimate
    for fit in (restricted, full):
        relations = _inequalities(fit)
        forms = Forms(relations)
        binding = active_inequalities(fit.problem, fit.theta[None], forms.dense(fit.structure.size), forms.targets)
        for relation, active in zip(relations, binding[0]):
            if active:
                _not_chi_squared(f"{relation.text!r} is an inequality")
    if names := unidentified(restricted):
        _not_chi_squared(f"the restricted model does not identify {listed(names, 4)}")
    thin = _thin(restricted, full, embedding)
    if thin.sum() > _THIN_SHARE * (full.n_params - restricted.n_params):
        freed = listed(np.array(full.structure.names)[thin], 4)
        _not_chi_squared(f"too few observations bear on {freed}, which the full model frees, to keep off the boundary")


def _thin(restricted: Fitted, full: Fitted, embedding: Embedding) -> Mask:
    """The freed parameters on which the restricted fit expects next to no events, or few where the full has none."""
    structure, image = full.structure, rewritten(restricted, full)
    assert image is not None
    image = relabel(structure, image, embedding.order)
    information = full.problem.information(full.problem.to_search(image)[None])
    probability = structure.domain.probability
    expected = np.where(probability, image * row_totals(structure, information)[0], information[0])
    empty = probability & (Labels(full.problem, image).matched(full.theta) <= AT_ZERO)
    estimated = (probability | structure.traits.may_run_off) & ~structure.feasible.fixed & ~structure.derived
    estimated &= _freed(restricted, full) & ~unused(full.problem)[0]
    at_limit = (
        at_an_end(structure, full.problem.to_search(image)) & _freed(restricted, full) & ~structure.feasible.fixed
    )
    return at_limit | (estimated & (expected < np.where(empty, _THIN_AT_ZERO, _THIN)))


def _freed(restricted: Fitted, full: Fitted) -> Mask:
    """The full model's parameters that the restricted one lacks, derives, or constrains further."""
    ours, shared = restricted.structure, {spelling(each.text) for each in full.structure.relations}
    named = {place for each in ours.relations if spelling(each.text) not in shared for place in each.terms}
    held = ours.derived | ours.domain.forbidden
    same = {name for place, name in enumerate(ours.names) if place not in named and not held[place]}
    return np.array([name not in same for name in full.structure.names])


def replicated_statistics(null: Null, full: Fitted, replicates: int, options: Options) -> Array:
    """The statistic on data drawn from the restricted fit; NaN where a refit failed.

    Unless the options count the starts, each model gets the search that it had on the data, and its estimate besides.
    """
    rng, options, restricted = np.random.default_rng(options.seed), options.for_any_thread(), null.estimate
    like, feasible = restricted.data, null.labels.feasible() if null.labels else None
    if missing := [name for name in full.structure.spec.columns_read if name not in like.columns]:
        like = like.with_columns({name: full.data.column(name) for name in missing})
    template = template_of(restricted, like, full.structure.spec.columns_needed)
    ours, theirs = (
        replace(options, starts=options.starts or (fit.options.starts and fit.options.starts + 1))
        for fit in (restricted, full)
    )

    def replicate(uniforms: Array) -> Array:
        draws = template.draw(uniforms)
        small, large = (
            refit(restricted, draws, ours, progress, feasible).outcomes,
            refit(full, draws, theirs, progress).outcomes,
        )
        with np.errstate(invalid="ignore"):
            return np.where(small.at_maximum & large.at_maximum, 2 * (large.loglik - small.loglik).clip(0), np.nan)

    with Progress(options.progress, replicates * ((ours.starts or ROUND) + (theirs.starts or ROUND))) as progress:
        return np.concatenate(list(in_slabs(full, replicates, theirs, partial(template.uniforms, rng), replicate)))
