"""The options that the query commands share, declared once."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import Option

if TYPE_CHECKING:
    from congener.models.filters import FilterOptions

OptionsType = TypeVar("OptionsType", bound="FilterOptions")


@dataclass(frozen=True, kw_only=True)
class FilterFlags:
    """The command-line form of `FilterOptions`."""

    where: Annotated[
        list[str] | None,
        Option(
            metavar="CONDITION",
            help="As in 'mw<=450', '200<mw<450', 'Name~aspirin' or 'Vendor in A,B'. Repeatable.",
        ),
    ] = None
    contains: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="A required substructure. Repeatable.")
    ] = None
    lacks: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="An excluded substructure. Repeatable.")
    ] = None
    exclude_alerts: Annotated[
        list[str] | None,
        Option(metavar="SETS", help="Exclude the matches of alert sets: pains,brenk,nih."),
    ] = None
    not_in: Annotated[
        list[str] | None,
        Option(metavar="LIB", help="Exclude what LIB has in any salt or tautomer. Repeatable."),
    ] = None

    def build_options(
        self, model: type[OptionsType], field_names: Sequence[str], **options: Any
    ) -> OptionsType:
        """Return these flags and `options` as `model`. `--where` may refer to `field_names`."""
        from congener.models.validation import validate_model
        from congener.models.where_parser import parse_conditions

        values = {
            name: value for name, value in (asdict(self) | options).items() if value is not None
        }
        filters = parse_conditions(values.pop("where", ()), field_names)
        return validate_model(model, values | filters)


@dataclass(frozen=True, kw_only=True)
class HitFlags(FilterFlags):
    """The command-line form of `HitOptions`."""

    unique: Annotated[
        Literal["parent", "parent-across-queries"] | None,
        Option(help="Keep the first hit of each parent: in each query, or in a whole batch."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class SearchFlags(HitFlags):
    """The command-line form of `SearchOptions`."""

    k: Annotated[
        int | None,
        Option(
            "-k", "--k", metavar="N", help="Maximum hits. Default: 10, or all with --threshold."
        ),
    ] = None
    threshold: Annotated[float | None, Option(metavar="T", help="Minimum score, 0 to 1.")] = None
    measure: Annotated[
        Literal["tanimoto", "dice", "tversky", "bhattacharyya"],
        Option(help="The similarity measure."),
    ] = "tanimoto"
    alpha: Annotated[
        float | None, Option(metavar="A", help="Tversky query weight. Default: 0.9.")
    ] = None
    beta: Annotated[float | None, Option(metavar="B", help="Tversky hit weight. Default: 0.1.")] = (
        None
    )
    approximate: Annotated[
        bool, Option("--approximate", help="Skip the exact scan; hits may be missed.")
    ] = False
    probes: Annotated[
        int | None,
        Option(metavar="N", help="With --approximate: higher is slower, with better recall."),
    ] = None
    diverse: Annotated[
        int | None,
        Option(metavar="N", help="A MaxMin pick of N hits. Needs a larger -k, or --threshold."),
    ] = None


def expand_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the parameter `flags` in the signature of `command` with its dataclass's fields."""
    command_parameters = dict(inspect.signature(command).parameters)
    flags_type = command_parameters["flags"].annotation
    flag_parameters = dict(inspect.signature(flags_type).parameters)
    parameters = [
        parameter
        for name, parameter in (command_parameters | flag_parameters).items()
        if name != "flags"
    ]

    @wraps(command)
    def run_with_flags(**arguments: Any) -> None:
        flags = flags_type(**{name: arguments.pop(name) for name in flag_parameters})
        command(flags=flags, **arguments)

    run_with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_with_flags.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return run_with_flags
