"""A cached property without a lock."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class LazyProperty(Generic[Value]):
    """Like `functools.cached_property`, which in Python 3.11 has one lock for all instances.

    A process that forks while another thread holds that lock would deadlock in the child.
    """

    def __init__(self, compute_value: Callable[[Any], Value]) -> None:
        self._compute_value = compute_value
        self.__doc__ = compute_value.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute_value.__name__] = self._compute_value(instance)
        return value
