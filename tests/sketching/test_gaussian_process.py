import numpy as np
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, WhiteKernel
from sklearn.pipeline import make_pipeline

from congener.sketching.gaussian_process import TanimotoKernel
from congener.sketching.transformer import SketchTransformer


def test_kernel_is_tanimoto_on_bits():
    bits = np.array([[1, 1, 0], [0, 1, 1], [0, 0, 0]], bool)
    scores, gradient = TanimotoKernel()(bits, eval_gradient=True)
    np.testing.assert_allclose(scores, [[1, 1 / 3, 0], [1 / 3, 1, 0], [0, 0, 0]])
    assert gradient.shape == (3, 3, 0)
    assert TanimotoKernel().diag(bits).tolist() == [1, 1, 0]


def test_kernel_supports_regression_and_classification():
    smiles, labels = ["CCCCO", "CCCCCO", "c1ccccc1C", "c1ccccc1N"], [0, 0, 1, 1]
    queries = ["CCCCCCO", "c1ccccc1F"]
    kernel = ConstantKernel() * TanimotoKernel() + WhiteKernel(0.01, "fixed")
    regressor = make_pipeline(SketchTransformer(fitted=True), GaussianProcessRegressor(kernel))
    means, deviations = regressor.fit(smiles, labels).predict(queries, return_std=True)
    assert means[0] < 0.1 < 0.5 < means[1]
    assert 0 < deviations[0] < deviations[1]
    classifier = make_pipeline(SketchTransformer(), GaussianProcessClassifier(TanimotoKernel()))
    assert classifier.fit(smiles, labels).predict(queries).tolist() == [0, 1]
