"""Selectors, affinities, spread, tolerations and host ports, as the engine's constraints.

Facts that Kubernetes keeps outside a pod's labels become labels of its task. Their keys hold two
slashes, which no Kubernetes label may, so a pod cannot claim them falsely.
"""

from collections.abc import Iterable, Iterator
from typing import Any, cast

from allotter import NODE_KEY, Affinity, Constraints, Expression, Selector, Spread, Toleration
from allotter.kubernetes.objects import (
    Labels,
    LabelSelector,
    NodeSelector,
    Placement,
    Pod,
    PodAffinity,
    PodTerm,
    Port,
    Requirement,
    SpreadTerm,
)
from allotter.kubernetes.obstacles import Obstacle, unsupported

CLUSTER_KEY = "allotter/topology/cluster"
"""A label that every node has, with the same value."""

_OF_NAMESPACE = "allotter/namespace/"
_NAMESPACE = f"{_OF_NAMESPACE}name"
_NAMESPACE_LABEL = f"{_OF_NAMESPACE}label/"
_TERMINATING = "allotter/pod/terminating"
_ANY_ADDRESS = "0.0.0.0"
_NOTHING = Selector({"allotter/matches/nothing": ""})
_MOST_NODE_TERMS = 1_024

NodeTerms = tuple[Selector, ...]
"""A node must match one of them. With none, every node does."""


def namespace_labels(name: str, labels: Labels) -> Labels:
    """What every task of the namespace carries, for the selectors of other pods."""
    own = {
        _NAMESPACE_LABEL + key: value
        for key, value in labels.items()
        if key != "kubernetes.io/metadata.name"
    }
    return {_NAMESPACE: name, **own}


def pod_labels(pod: Pod, of_namespace: Labels) -> Labels:
    labels = pod.metadata.labels | of_namespace
    if pod.metadata.deletion_timestamp:
        labels[_TERMINATING] = ""
    for port in _host_ports(pod):
        labels[_port_label(port)] = labels[_port_label(port, port.host_ip or _ANY_ADDRESS)] = ""
    return labels


def port_rules(pod: Pod) -> Iterator[Affinity]:
    for port in _host_ports(pod):
        if port.host_ip in ("", _ANY_ADDRESS):
            yield Affinity(Selector({_port_label(port): ""}))
        else:
            for address in (port.host_ip, _ANY_ADDRESS):
                yield Affinity(Selector({_port_label(port, address): ""}))


def _host_ports(pod: Pod) -> list[Port]:
    containers = (*pod.spec.containers, *(c for c in pod.spec.init_containers if c.is_sidecar))
    return [port for container in containers for port in container.ports if port.host_port]


def _port_label(port: Port, address: str = "") -> str:
    return f"allotter/port/{port.protocol}/{port.host_port}/{address}".removesuffix("/")


def constraints(
    placement: Placement,
    namespace: str,
    labels: Labels,
    reachable: NodeTerms = (),
    shunned: Iterable[Affinity] = (),
) -> Constraints:
    """`reachable` is where its volumes are, and `shunned` what holds its ports and claims."""
    affinity = placement.affinity
    own = node_terms(affinity.node_affinity.required if affinity.node_affinity else None)
    return Constraints(
        node_selector=placement.node_selector,
        node_affinity=both(own, reachable),
        tolerations=_tolerations(placement),
        affinity=_attraction(placement, namespace),
        anti_affinity=(*repulsion(placement, namespace), *shunned),
        spread=tuple(
            _spread(term, namespace, labels, both(own, (Selector(placement.node_selector),)))
            for term in placement.topology_spread_constraints
            if term.when_unsatisfiable != "ScheduleAnyway"
        ),
    )


def node_terms(selector: NodeSelector | None) -> NodeTerms:
    if selector is None:
        return ()
    terms = []
    for term in selector.node_selector_terms or ():
        expressions = [expression(requirement) for requirement in term.match_expressions or ()]
        for field in term.match_fields or ():
            if field.key != "metadata.name":
                raise unsupported(f"its node affinity matches the field {field.key}")
            expressions.append(expression(field, NODE_KEY))
        if expressions:  # In Kubernetes, an empty term matches no node.
            terms.append(Selector(match_expressions=tuple(expressions)))
    return tuple(terms) or (_NOTHING,)


def both(first: NodeTerms, second: NodeTerms) -> NodeTerms:
    if not first or not second:
        return first or second
    if len(first) * len(second) > _MOST_NODE_TERMS:
        raise unsupported(f"its node and volume affinities make over {_MOST_NODE_TERMS:,} terms")
    return tuple(one.both(other) for one in first for other in second)


def expression(requirement: Requirement, key: str | None = None) -> Expression:
    operator: Any = requirement.operator
    if operator not in ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"):
        raise unsupported(f"a selector has the operator {operator!r}")
    try:
        return Expression(key or requirement.key, operator, requirement.values or ())
    except ValueError as error:
        raise Obstacle(f"the selector on {requirement.key} is invalid: {error}") from None


def named_node(pod: Pod) -> str | None:
    """The node that its affinity names, in the way of a DaemonSet's pods."""
    affinity = pod.spec.affinity.node_affinity
    if affinity is None or affinity.required is None:
        return None
    names = [
        field.values[0]
        for term in affinity.required.node_selector_terms or ()
        for field in term.match_fields or ()
        if field.operator == "In" and field.values
    ]
    return names[-1] if names else None


def _tolerations(placement: Placement) -> tuple[Toleration, ...]:
    """One that we cannot read is left out, which can only keep the pod off a node."""
    return tuple(
        Toleration(t.key, cast(Any, t.operator or "Equal"), t.value, cast(Any, t.effect or None))
        for t in placement.tolerations
        if t.operator == "Exists" or (t.key and t.operator in ("", "Equal"))
    )


def repulsion(placement: Placement, namespace: str) -> tuple[Affinity, ...]:
    terms = _required(placement.affinity.pod_anti_affinity)
    return tuple(part for term in terms for part in _pods(term, namespace))


def _attraction(placement: Placement, namespace: str) -> tuple[Affinity, ...]:
    terms = [_pods(term, namespace) for term in _required(placement.affinity.pod_affinity)]
    if any(len(alternatives) > 1 for alternatives in terms):
        raise unsupported("one of its affinity terms has both namespaces and a namespaceSelector")
    return tuple(alternatives[0] for alternatives in terms)


def _required(affinity: PodAffinity | None) -> tuple[PodTerm, ...]:
    return affinity.required or () if affinity else ()


def _pods(term: PodTerm, own_namespace: str) -> list[Affinity]:
    """The term is about the pods that any one of these matches."""
    if term.label_selector is None:
        return [Affinity(_NOTHING, term.topology_key)]
    scopes = []
    if term.namespace_selector is not None:
        scopes.append(_selector(term.namespace_selector, of_namespaces=True))
    if not scopes or (term.namespaces and scopes != [Selector()]):
        names = term.namespaces or (own_namespace,)
        scopes.append(Selector(match_expressions=(Expression(_NAMESPACE, "In", names),)))
    pods = _selector(term.label_selector)
    return [Affinity(pods.both(scope), term.topology_key) for scope in scopes]


def _selector(selector: LabelSelector, of_namespaces: bool = False) -> Selector:
    def key(name: str) -> str:
        if not of_namespaces:
            return name
        return _NAMESPACE if name == "kubernetes.io/metadata.name" else _NAMESPACE_LABEL + name

    return Selector(
        {key(name): value for name, value in (selector.match_labels or {}).items()},
        tuple(expression(each, key(each.key)) for each in selector.match_expressions or ()),
    )


def _spread(term: SpreadTerm, namespace: str, labels: Labels, own_nodes: NodeTerms) -> Spread:
    """Its domains are those of the pod's own selectors, which volumes do not narrow."""
    pods = _NOTHING
    if term.label_selector is not None:
        same = {key: labels[key] for key in term.match_label_keys or () if key in labels}
        chosen = _selector(term.label_selector).both(Selector(same))
        if chosen != Selector():  # Here alone, Kubernetes counts no pod for an empty selector.
            living = Expression(_TERMINATING, "DoesNotExist")
            pods = chosen.both(Selector({_NAMESPACE: namespace}, (living,)))
    return Spread(
        pods,
        term.topology_key,
        term.max_skew,
        term.min_domains or 1,
        honor_node_affinity=False,
        honor_taints=term.node_taints_policy == "Honor",
        among=() if term.node_affinity_policy == "Ignore" else own_nodes,
    )
