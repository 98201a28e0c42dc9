from pathlib import Path

import pytest
from rdkit import Chem, RDConfig

import congener
from congener.chemistry.fingerprint_types import get_generator
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.limits import DEFAULT_LIMITS
from congener.loading import fingerprinting, worker_tasks

EDGE_CASES = [
    "C",
    "CC",
    "C1CC1",
    "C12C3C4C1C5C2C3C45",
    "FS(F)(F)(F)(F)c1ccccc1",
    "CN(=O)=O",
    "C/C=C/[C@H](N)C#N",
    "c1ccccc1c1ccccc1",
    "[13CH3]C",
    "CC[NH3+].[Cl-]",
    "C~CO",
    "NC(C)C(=O)" * 25 + "O",
    "C" * 129,  # the most bonds that the kernel supports
    "C" * 130,
]


@pytest.fixture(scope="module")
def structures():
    lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()[::16]
    return [*EDGE_CASES, *filter(Chem.MolFromSmiles, (line.split()[0] for line in lines))]


def check_fingerprints(config, structures):
    chunk = fingerprinting.fingerprint_inline_or_in_subprocess(
        None, config, DEFAULT_LIMITS, [*structures, "C1"]
    )
    assert list(chunk.reasons) == [len(structures)]
    offsets, features, counts = (array.tolist() for array in chunk.compounds.fingerprints)
    assert offsets[-2] == offsets[-1]
    for structure, start, stop in zip(structures, offsets, offsets[1:], strict=False):
        entries = sorted(zip(features[start:stop], counts[start:stop], strict=True))
        assert entries == sorted(config.compute_fingerprint(structure).counts.items()), structure


@pytest.mark.parametrize(
    ("name", "radius"),
    [
        *((f"morgan{radius}", radius) for radius in (0, 1, 2, 3, 6)),
        ("ecfp6-100", 3),
        ("fcfp4", None),
        ("morgan2-chiral", None),
        ("ecfp4+morgan1", None),
    ],
)
def test_loaded_fingerprints_equal_rdkit(name, radius, structures):
    assert fingerprinting._select_morgan_radius(name) == radius
    check_fingerprints(FingerprintConfig(name), structures[: 40 if radius is None else None])


def test_rdkit_computes_fingerprints_if_kernel_differs(structures, monkeypatch):
    monkeypatch.setattr(get_generator("morgan9"), "morgan_radius", 1)
    check_fingerprints(FingerprintConfig("morgan9"), structures[:40])


def test_added_expensive_structure_is_fingerprinted_in_worker(tmp_path, monkeypatch):
    def raise_if_called(*_):
        raise AssertionError("RDKit would hold the GIL in this process")

    with congener.Library.create(tmp_path / "library", fingerprint="giant") as library:
        monkeypatch.setattr(FingerprintConfig, "compute_fingerprint", raise_if_called)
        assert library.add([("chain", "C" * 120)]).added == 1
        assert [(hit.id, hit.score) for hit in library.search(id="chain").hits] == [("chain", 1.0)]


def test_parsing_leaves_no_timeout_armed(monkeypatch):
    timeouts = []
    monkeypatch.setattr(worker_tasks, "set_worker_timeout", timeouts.append)
    task = worker_tasks.ParseTask(FingerprintConfig(), DEFAULT_LIMITS)
    worker_tasks.parse_structures(task, ["CCO"])
    assert timeouts == [DEFAULT_LIMITS.max_structure_seconds, 0]
