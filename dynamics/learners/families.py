"""Learners by name."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError, listing
from dynamics.networks.network import Network, check_network

from .alcove import Alcove
from .all_or_none import AllOrNone
from .bank import VARIANCES
from .exponential import GENERALISATION, SHAPE, START, Exponential
from .network import LARGE, SMALL, NeuralNetwork
from .protocol import Learner

NETWORKS = ("shallow", "linear", "lazy", "relu", "base_rates")
CURVES = ("exponential", "flexible", "all_or_none")
NAMES = (*NETWORKS, *CURVES, "alcove")
# A verdict against gradual learning needs all of these in the comparison.
GRADUAL_RIVALS = ("shallow", "base_rates", "lazy", "exponential", "flexible")


def family(name: str, network: Network | None = None, by_block: bool = False) -> Learner:
    """A learner by name. Deep ones have the widths of `network`."""
    network = Network() if network is None else check_network(network)
    if one_of("learner", name, NAMES) == "flexible":
        return Exponential(name, shape=SHAPE, generalisation=GENERALISATION, start=START)
    if name not in NETWORKS:
        return {"exponential": Exponential, "all_or_none": AllOrNone, "alcove": Alcove}[name](name)
    if name in ("shallow", "base_rates"):
        return NeuralNetwork(Network((), init_variance=1e-4, bias=name == "base_rates"), name=name)
    if not network.hidden or network.weights is not None:
        raise InputError(
            "network must have a hidden layer and no explicit weights: it shapes the deep learners."
        )
    low, high, typical = (LARGE, VARIANCES.high, 2.0) if name == "lazy" else (VARIANCES.low, SMALL, 1e-4)
    network = dataclasses.replace(
        network, activation="linear" if name == "lazy" else name, init_variance=typical
    )
    variance = dataclasses.replace(VARIANCES, low=low, high=high, typical=typical, varies=not by_block)
    return NeuralNetwork(network, name=name, init_variance=variance)


def as_learner(learner: Any, network: Network | None = None) -> Learner:
    """The learner of a fit. A Network, "linear" or "relu" may get any initial variance."""
    if isinstance(learner, type) and issubclass(learner, Learner):
        return learner()
    if isinstance(learner, Learner):
        return learner
    if learner is None or isinstance(learner, Network):
        return NeuralNetwork(network if learner is None else learner)
    if not isinstance(learner, str):
        raise InputError(
            f"learner must be a Network, a dy.learners.Learner or a name ({listing(NAMES, 20)}), not {learner!r}."
        )
    named = family(learner, network)
    return (
        NeuralNetwork(named.network)
        if isinstance(named, NeuralNetwork) and named.course == "stages"
        else named
    )


def named_learners(learners: Any, network: Network | None, by_block: bool) -> dict[str, Learner]:
    """The learners of a comparison, from a list or from a mapping of one's own names. A Network keeps its variance."""

    def rival(learner: Any) -> Learner:
        if isinstance(learner, str):
            return family(learner, network, by_block)
        if isinstance(learner, Network) and (free := NeuralNetwork(learner)).scalable and learner.hidden:
            return NeuralNetwork(learner, init_variance=free.variances[0])
        return as_learner(learner)

    if isinstance(learners, Sequence) and not isinstance(learners, str):
        names = [
            f"network {n}" if isinstance(one, Network) else rival(one).name
            for n, one in enumerate(learners, start=1)
        ]
        if len(set(names)) < len(names):
            raise InputError(
                f"learners has a name twice: {listing(names, 20)}. Give each its own, with name= or a dict."
            )
        learners = dict(zip(names, learners, strict=True))
    if not isinstance(learners, Mapping) or len(learners) < 2:
        raise InputError(
            f"learners must hold at least two learners, Networks or names ({listing(NAMES, 20)})."
        )
    return {str(name): rival(one) for name, one in learners.items()}


def with_parameters(learner: Learner, given: Mapping[str, Any]) -> Learner:
    """The same learner, with these parameters fixed or given other ranges."""
    return type(learner)(**learner.options, name=learner.name, **learner.given | dict(given))
