"""A table like a vendor's catalog: real structures, with synthetic fields."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from congener.formats.sources import open_source

if TYPE_CHECKING:
    import pandas as pd


def build_catalog_frame(file: Path, row_count: int) -> "pd.DataFrame":
    """Return the first `row_count` compounds of `file`, each with a price, a stock and a site."""
    import pandas as pd  # not in the processes whose memory is measured

    with open_source(file) as source:
        rows = [(record.id, record.structure) for record in islice(source.records, row_count)]
    generator = np.random.default_rng(0)
    return pd.DataFrame(rows, columns=["Catalog No", "SMILES"]).assign(
        Price=generator.uniform(5, 500, len(rows)).round(2),
        Stock=generator.integers(0, 1000, len(rows)),
        Site=generator.choice(["EU", "US", "Asia"], len(rows)),
    )
