import pickle

import numpy as np
import pandas as pd
import pytest
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from congener.sketching.fitted import FittedSketcher
from congener.sketching.sketcher import sketch
from congener.sketching.transformer import SketchTransformer

SMILES = ["CCCCO", "CCCCCO", "CCCCCCO", "CCCO", "c1ccccc1", "c1ccccc1C", "c1ccccc1N", "c1ccccc1F"]
AROMATIC = [0, 0, 0, 0, 1, 1, 1, 1]


def test_transformer_supports_grid_search_and_pickling():
    pipeline = make_pipeline(SketchTransformer(), KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"sketchtransformer__dim": [128, 256]}, cv=2)
    model = pickle.loads(pickle.dumps(search.fit(SMILES, AROMATIC)))
    assert model.predict(["CCCCCCCO", "c1ccccc1Cl"]).tolist() == [0, 1]


def test_transformer_supports_column_transformer_and_feature_names():
    columns = make_column_transformer((SketchTransformer(dim=8, seed=3), ["smiles"]))
    table = columns.set_output(transform="pandas").fit_transform(pd.DataFrame({"smiles": SMILES}))
    assert table.columns[-1] == "sketchtransformer__sketch7"
    np.testing.assert_array_equal(table, sketch(SMILES, 8, seed=3))


def test_transformer_with_custom_generator_can_be_cloned():
    transformer = clone(SketchTransformer(generator=GetMorganGenerator(1)))
    expected = sketch(SMILES, fingerprint="morgan1")
    np.testing.assert_array_equal(transformer.fit_transform(SMILES), expected)


def test_fitted_transformer_equals_fitted_sketcher():
    transformer = SketchTransformer(dim=128, fitted=True)
    expected = FittedSketcher.fit(SMILES, 128).sketch(SMILES)
    np.testing.assert_array_equal(transformer.fit_transform(iter(SMILES)), expected)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(transformer)).transform(SMILES), expected
    )
    with pytest.raises(NotFittedError):
        clone(transformer).transform(SMILES)
