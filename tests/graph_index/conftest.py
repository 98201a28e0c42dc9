import pytest
from rdkit import Chem

from congener.chemistry.graph_extraction import GraphBatchBuilder
from congener.graph_index.decoding import decode_graphs
from congener.graph_index.index import GraphIndex, build_index_arrays


@pytest.fixture(scope="session")
def extract_graphs():
    """Convert SMILES, molecules, None or (parent, loaded form) pairs to Graphs."""

    def extract(compounds, **options):
        builder = GraphBatchBuilder()
        for compound in compounds:
            forms = compound if isinstance(compound, tuple) else (compound,)
            molecules = [Chem.MolFromSmiles(f) if isinstance(f, str) else f for f in forms]
            builder.append(*molecules, **options)
        return decode_graphs(builder.build_batch())

    return extract


@pytest.fixture(scope="session")
def build_index(extract_graphs):
    return lambda compounds, **options: GraphIndex(
        build_index_arrays(extract_graphs(compounds, **options))
    )
