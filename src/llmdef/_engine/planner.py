"""The plan in force: a function's own options and checks, with the ambient options."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from .._config import test_doubles
from .._config.options import Layer
from .._config.settings import Settings, layers_in_force, resolve
from .._core.errors import ConfigError
from .._core.model import Model
from .._prompt.definition import Definition
from .._prompt.template import Template
from .._schema.choices import label_arguments
from .._schema.target import TypeTarget, target_for
from .checks import Check
from .job import Job
from .learned import Learned
from .plan import Plan
from .variants import Variants


class LatestPlan:
    """Keeps a plan until the options in force change."""

    def __init__(self, own: tuple[Layer, ...], make: Callable[[Settings], Plan]) -> None:
        self._own, self._make = own, make
        self._latest: tuple[list[int], object, Plan] | None = None

    def get(self) -> Plan:
        shared, own = layers = layers_in_force(self._own)
        # By identity: comparing options would call users' own `__eq__`, as on a fallback array.
        identities, latest = [*map(id, shared), 0, *map(id, own)], self._latest
        if latest and latest[0] == identities:
            return latest[2]
        settings, double = resolve(shared, own), test_doubles.network()
        if not settings.models and double and not double.needs_model:
            settings = resolve(shared, (*own, {"model": (Model("scripted"),)}))
        plan = self._make(settings)
        self._latest = identities, layers, plan  # the layers are kept, so no id is used again
        return plan


@dataclass(eq=False, repr=False)
class Planner:
    """Shared by a decorated function and its bound methods."""

    definition: Definition
    layers: tuple[Layer, ...]
    checks: tuple[Check, ...] = ()
    lineage: tuple[bytes, ...] = field(default_factory=lambda: (os.urandom(8),))
    """Stands for each function that this one was copied from, and last for itself."""
    learned: Learned | None = None

    def __post_init__(self) -> None:
        self._latest_plan = LatestPlan(self.layers, self._make_plan)
        self._by_owner: dict[type, Planner] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Planner, (self.definition, self.layers, self.checks, self.lineage, self.learned)

    def with_layer(self, layer: Layer) -> Planner:
        return replace(self, layers=(*self.layers, layer), lineage=(*self.lineage, os.urandom(8)))

    def with_learned(self, learned: Learned | None) -> Planner:
        return replace(self, learned=learned, lineage=(*self.lineage, os.urandom(8)))

    def add_check(self, check: Check) -> None:
        checks = tuple(check if check.redefines(old) else old for old in self.checks)
        self.checks = checks if any(old is check for old in checks) else (*checks, check)
        self.__post_init__()

    def on(self, receiver: object = None) -> Planner:
        """The planner for a call on this instance or class, which is what `-> Self` means."""
        if not self.definition.result.mentions_self:
            return self
        if receiver is None:
            raise ConfigError(
                f"{self.definition.qualname} returns Self: use it on an object or class."
            )
        owner = receiver if isinstance(receiver, type) else type(receiver)
        if owner not in self._by_owner:
            self._by_owner[owner] = replace(self, definition=self.definition.on(owner))
        return self._by_owner[owner]

    def plan(self) -> Plan:
        return self._latest_plan.get()

    def _make_plan(self, settings: Settings) -> Plan:
        definition = self.definition
        if self.learned:
            settings = self.learned.staged(settings, definition.instruction(settings.prompt))
        has_open_type = bool(definition.result.type_parameters)
        target = target_for(Any) if has_open_type else definition.target
        plan = self._plan_with(settings, target, {})
        if has_open_type or label_arguments(target):
            plan.variants = Variants(definition, plan, self._plan_with)
        return plan

    def _plan_with(self, settings: Settings, target: TypeTarget, given: dict[str, Any]) -> Plan:
        definition = self.definition
        return Plan(
            definition.qualname.rpartition("<locals>.")[2],
            target,
            settings,
            Template(
                definition.instruction(settings.prompt),
                list(definition.signature.parameters),
                definition.receiver,
                definition.result.text_parameters,
                markers=definition.markers,
                given=given,
            ),
            partial(definition.bind_example, optional=given),
            self.checks,
            definition.result.yields_items,
            definition.result.local_types,
            definition.origin,
            definition.result.chunked,
            learned=self.learned,
        ).for_parameters(definition.signature.parameters)

    def account(self) -> str:
        """What it has learned, and the stages under the options now in force."""
        assert self.learned
        settings = resolve(*layers_in_force(self.layers))
        return self.learned.account(settings, self.definition.instruction(settings.prompt))

    def fake(self) -> test_doubles.Double | None:
        return test_doubles.fake_of(self.lineage)

    def job(self, arguments: dict[str, Any]) -> Job:
        plan = self.on(next(iter(arguments.values()), None)).plan().for_call(arguments)
        return Job(plan, arguments, plan.template.render(arguments), fake=self.fake())
