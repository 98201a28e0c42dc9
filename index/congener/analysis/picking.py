"""A diverse subset of a library, by MaxMin."""

import random
from collections.abc import Iterator

from congener.analysis.selection import (
    SelectedSegment,
    create_task_pool,
    select_compounds,
    select_segments,
)
from congener.diversity.max_min import pick_max_min
from congener.errors import InvalidInputError
from congener.models.analysis import PickOptions, PickResult
from congener.models.filters import FilterOptions
from congener.models.hits import Hit
from congener.progress import ProgressCallback
from congener.search.row_keys import read_stored_fields
from congener.search.searcher import Searcher, describe_config


def pick_compounds(
    searcher: Searcher, options: PickOptions, progress: ProgressCallback
) -> PickResult:
    """Pick up to `options.n` compounds that pass the filters. `options.avoid` has no names."""
    filters = options.model_copy(update={"avoid": ()})  # libraries cannot be sent to a shard
    avoided = list(_select_avoided(searcher, options, progress))
    keys, sets, is_exact = select_compounds(searcher, filters, progress, avoided)
    del avoided  # frees the unmerged sets
    # Of Python's random functions, only `random` gives the same values in every version.
    first_pick = int(random.Random(options.seed).random() * len(keys))
    pool = create_task_pool(searcher, sets)
    indices, scores = pick_max_min(pool, len(keys), options.n, first_pick, progress)
    names = [searcher.readers[index].name for index in keys["library_index"][indices].tolist()]
    stored = read_stored_fields(searcher, keys[indices])
    return PickResult(list(map(Hit, names, scores.tolist(), *stored)), is_exact)


def validate_avoided(searcher: Searcher, avoided: Searcher) -> None:
    """Raise unless the libraries of `avoided` have the fingerprint configuration of `searcher`."""
    config, name = searcher.get_fingerprint_config(), next(iter(searcher.readers.values())).name
    for reader in avoided.readers.values():
        if reader.fingerprint_config != config:
            raise InvalidInputError(
                f"`avoid` needs comparable scores: {describe_config(name, config)}, but "
                f"{describe_config(reader.name, reader.fingerprint_config)}. "
                "Copy one library with the settings of the other"
            )


def _select_avoided(
    searcher: Searcher, options: PickOptions, progress: ProgressCallback
) -> Iterator[SelectedSegment]:
    for library in options.avoid:
        with library.open_searcher() as avoided:
            validate_avoided(searcher, avoided)
            yield from select_segments(avoided, FilterOptions(), progress)
