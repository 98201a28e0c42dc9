"""Depictions, optionally aligned to a reference, with differences or matches highlighted."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, TypeVar

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDepictor
from rdkit.Chem.Draw import rdMolDraw2D
from rdkit.Geometry import Point2D

from congener.chemistry.atom_mapping import MolecularGraph, find_common_substructures
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.molecule import Molecule
from congener.chemistry.molfile_writer import compute_layout
from congener.chemistry.parsing import parse_structure
from congener.chemistry.pattern_parsing import parse_pattern
from congener.errors import InvalidInputError
from congener.limits import DEFAULT_LIMITS, Limits

Drawer = TypeVar("Drawer", bound=rdMolDraw2D.MolDraw2D)

_SIDE_PIXELS = range(16, 4097)
_GRID_COLUMNS, _GRID_PANEL_PIXELS = 4, (360, 280)
# By `dark`, then by atomic number; -1 is the default color.
_PALETTES = {
    False: {-1: "1c2430", 7: "1d4ed8", 8: "c81e1e", 9: "0f766e", 15: "b45309", 16: "8a6d00"}
    | {17: "15803d", 35: "92400e", 53: "7e22ce"},
    True: {-1: "e5e9f0", 7: "8ab4ff", 8: "ff8a80", 9: "5eead4", 15: "fdba74", 16: "fde047"}
    | {17: "86efac", 35: "f0b48a", 53: "d8b4fe"},
}
_HIGHLIGHT_COLORS = {False: "ffd98a", True: "6b4e16"}
_MAX_BOND_PIXELS = 30
# In RDKit's layout units, in which a bond is 1.5 long.
_MIN_ATOM_DISTANCE = 0.7
_HIGHLIGHT_WIDTH = 0.7
_ACYCLIC_DOUBLE_BOND = Chem.MolFromSmarts("[!D1]=;!@[!D1]")
_LARGE_RING_DOUBLE_BOND = Chem.MolFromSmarts("[r{8-}]=;@*")
_PATH = re.compile(r" d='([^']*)' ([^>]*)/>")
_STYLE_PROPERTY = re.compile(r"\b(fill|stroke|stroke-width|stroke-dasharray)(?::|=')([^;']*)")


def draw_structure(
    structure: str,
    *,
    reference: str | None = None,
    patterns: Sequence[str] = (),
    width: int = 300,
    height: int = 220,
    dark: bool = False,
    limits: Limits = DEFAULT_LIMITS,
) -> str:
    """Return an SVG with a transparent background.

    The matches of `patterns` are highlighted, or without any, the differences from `reference`.
    A structure above `max_picture_atoms` or `max_picture_rings` gives the placeholder.
    """
    svg_tag = _format_svg_tag(width, height)
    molecule = _parse_within_limits(structure, limits)
    if molecule is None:
        return create_placeholder(width, height)
    matches = _find_matches(molecule, structure, patterns, limits) if patterns else None
    query = _prepare_reference(reference, limits) if reference else None
    differences: list[tuple[int, int]] = []
    if query is None:
        _compute_coordinates(molecule, limits)
    elif patterns and (match := molecule.GetSubstructMatch(query[0])):
        # A quarter faster than a search for common substructures and a constrained layout.
        _compute_coordinates(molecule, limits)
        _align_rigidly(molecule, query[0], {atom: index for index, atom in enumerate(match)})
    else:
        graph = MolecularGraph.from_molecule(molecule)
        substructures = find_common_substructures(graph, query[1])
        _compute_aligned_coordinates(
            molecule, query[0], substructures[0] if substructures else {}, limits
        )
        differences = _find_differences(graph, query[1], substructures)
    drawer = _configure_drawer(rdMolDraw2D.MolDraw2DSVG(width, height), dark)
    drawer.DrawMolecule(molecule)
    drawer.FinishDrawing()
    # RDKit draws radical dots in black, regardless of the palette.
    shapes = drawer.GetDrawingText().replace("#000000", f"#{_PALETTES[dark][-1].upper()}")
    highlight = _draw_highlight(drawer, differences if matches is None else matches, dark)
    return f"{svg_tag}{highlight}{_merge_paths(shapes)}</svg>"


def draw_png(structure: str, width: int, height: int, limits: Limits) -> bytes | None:
    """Return a PNG with a white background, or None for a structure above the picture limits."""
    if (molecule := _parse_within_limits(structure, limits)) is None:
        return None
    _compute_coordinates(molecule, limits)
    drawer = _configure_opaque_drawer(rdMolDraw2D.MolDraw2DCairo(width, height))
    drawer.DrawMolecule(molecule)
    drawer.FinishDrawing()
    png: bytes = drawer.GetDrawingText()
    return png


def draw_grid(
    panels: Sequence[tuple[str, str]], format: Literal["png", "svg"], limits: Limits
) -> bytes:
    """Return an image of `panels`, which are one or more (structure, legend) pairs.

    A structure above the picture limits is drawn as `*`.
    """
    molecules = [
        _parse_within_limits(structure, limits) or Chem.MolFromSmiles("*")
        for structure, _ in panels
    ]
    for molecule in molecules:
        _compute_coordinates(molecule, limits)
    column_count = min(len(panels), _GRID_COLUMNS)
    row_count, (width, height) = -(-len(panels) // column_count), _GRID_PANEL_PIXELS
    drawer_type = rdMolDraw2D.MolDraw2DCairo if format == "png" else rdMolDraw2D.MolDraw2DSVG
    drawer = _configure_opaque_drawer(
        drawer_type(column_count * width, row_count * height, width, height)
    )
    drawer.drawOptions().drawMolsSameScale = False
    drawer.DrawMolecules(molecules, legends=[legend for _, legend in panels])
    drawer.FinishDrawing()
    image: str | bytes = drawer.GetDrawingText()
    return image.encode() if isinstance(image, str) else image


def validate_patterns(patterns: Sequence[str], limits: Limits) -> None:
    """Raise `InvalidInputError` for the first invalid pattern."""
    for text in patterns:
        parse_pattern(text, limits)


def create_placeholder(width: int = 300, height: int = 220) -> str:
    """Return the SVG that replaces a structure above the depiction limits."""
    return (
        f"{_format_svg_tag(width, height)}<text x='50%' y='50%' text-anchor='middle' "
        "fill='#767f8c' font-family='sans-serif' font-size='13'>Too large to draw</text></svg>"
    )


def _format_svg_tag(width: int, height: int) -> str:
    if width not in _SIDE_PIXELS or height not in _SIDE_PIXELS:
        raise InvalidInputError(
            f"width and height must be from {_SIDE_PIXELS[0]} to {_SIDE_PIXELS[-1]} pixels, "
            f"not {width} and {height}"
        )
    return (
        f"<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' "
        f"viewBox='0 0 {width} {height}'>"
    )


def _parse_within_limits(structure: str, limits: Limits) -> Molecule | None:
    molecule = parse_structure(structure, limits)
    ring_count = molecule.GetRingInfo().NumRings()
    if molecule.GetNumAtoms() > limits.max_picture_atoms or ring_count > limits.max_picture_rings:
        return None
    return molecule


@lru_cache(maxsize=32)
def _prepare_reference(structure: str, limits: Limits) -> tuple[Molecule, MolecularGraph] | None:
    molecule = _parse_within_limits(structure, limits)
    if molecule is None:
        return None
    _compute_coordinates(molecule, limits)
    return molecule, MolecularGraph.from_molecule(molecule)


def _compute_coordinates(molecule: Molecule, limits: Limits) -> None:
    if molecule.HasSubstructMatch(_LARGE_RING_DOUBLE_BOND):  # the default layout may draw it cis
        conformer = compute_layout(molecule, limits)
        molecule.RemoveAllConformers()
        molecule.AddConformer(conformer)
    else:
        rdDepictor.Compute2DCoords(molecule)


def _compute_aligned_coordinates(
    molecule: Molecule, query: Molecule, mapping: dict[int, int], limits: Limits
) -> None:
    """Constrain the atoms of `mapping` to the query's coordinates, or else align rigidly."""
    if not _compute_constrained_coordinates(molecule, query, mapping):
        _compute_coordinates(molecule, limits)
        _align_rigidly(molecule, query, mapping)


def _align_rigidly(molecule: Molecule, query: Molecule, mapping: dict[int, int]) -> None:
    if len(mapping) > 2:
        conformer = molecule.GetConformer()
        positions = conformer.GetPositions()
        query_positions = query.GetConformer().GetPositions()[list(mapping.values())]
        positions -= positions[list(mapping)].mean(axis=0)
        u, _, vt = np.linalg.svd(
            positions[list(mapping), :2].T @ (query_positions - query_positions.mean(0))[:, :2]
        )
        positions[:, :2] = positions[:, :2] @ u @ vt  # a reflection is safe: wedges are set later
        conformer.SetPositions(positions)


def _compute_constrained_coordinates(
    molecule: Molecule, query: Molecule, mapping: dict[int, int]
) -> bool:
    """Return whether the constrained layout succeeded without atom clashes or stretched bonds."""
    fixed_atoms = dict(mapping)
    for ring in molecule.GetRingInfo().AtomRings():
        if not all(atom in mapping for atom in ring):  # constraining part of a ring distorts it
            for atom in ring:
                fixed_atoms.pop(atom, None)
    # The query's layout could turn a cis bond into a trans one.
    double_bonds = _ACYCLIC_DOUBLE_BOND, _LARGE_RING_DOUBLE_BOND
    if len(fixed_atoms) < 3 or any(map(molecule.HasSubstructMatch, double_bonds)):
        return False
    pairs = [(query_atom, atom) for atom, query_atom in fixed_atoms.items()]
    rdDepictor.GenerateDepictionMatching2DStructure(molecule, query, pairs)
    positions = molecule.GetConformer().GetPositions()
    distances = np.linalg.norm(positions[:, None] - positions, axis=2)
    bond_lengths = distances[Chem.GetAdjacencyMatrix(molecule).astype(bool)]
    np.fill_diagonal(distances, np.inf)
    return bool(
        distances.min() > _MIN_ATOM_DISTANCE and bond_lengths.max() < 1.5 + _MIN_ATOM_DISTANCE
    )


def _find_differences(
    graph: MolecularGraph, query: MolecularGraph, substructures: list[dict[int, int]]
) -> list[tuple[int, int]]:
    """Return the atom pair of each unmapped bond, and `(atom, atom)` for each unmapped atom."""
    query_atoms = {
        atom: query_atom for mapping in substructures for atom, query_atom in mapping.items()
    }
    atoms = [(atom, atom) for atom in range(len(graph.bonds)) if atom not in query_atoms]
    return atoms + [
        (atom, neighbor)
        for atom, atom_bonds in enumerate(graph.bonds)
        for neighbor, bond_type in atom_bonds.items()
        if atom < neighbor
        and (
            atom not in query_atoms
            or query.bonds[query_atoms[atom]].get(query_atoms.get(neighbor, -1)) != bond_type
        )
    ]


def _find_matches(
    molecule: Molecule, structure: str, patterns: Sequence[str], limits: Limits
) -> list[tuple[int, int]]:
    """Return `(atom, atom)` for each atom that a pattern matches, and the bonds between them."""
    bonds = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in molecule.GetBonds()]
    atom_pairs = set()
    for text in patterns:
        pattern = parse_pattern(text, limits)
        if not (atoms := set(pattern.find_matching_atoms(molecule))):
            parent = FingerprintConfig().parse_standardized_molecule(structure, limits)
            atoms = set(pattern.find_matching_atoms(molecule, parent))
        atom_pairs |= {*((atom, atom) for atom in atoms), *filter(atoms.issuperset, bonds)}
    return sorted(atom_pairs)


def _configure_opaque_drawer(drawer: Drawer) -> Drawer:
    options = _configure_drawer(drawer, dark=False).drawOptions()
    options.clearBackground, options.includeMetadata = True, False
    return drawer


def _configure_drawer(drawer: Drawer, dark: bool) -> Drawer:
    options = drawer.drawOptions()
    options.clearBackground = False
    options.setAtomPalette(
        {element: _parse_hex_color(color) for element, color in _PALETTES[dark].items()}
    )
    for set_color in (options.setSymbolColour, options.setAnnotationColour):
        set_color(_parse_hex_color(_PALETTES[dark][-1]))
    options.fixedBondLength = _MAX_BOND_PIXELS
    options.bondLineWidth = 1.5
    options.minFontSize = 9
    options.padding = 0.06
    return drawer


def _parse_hex_color(color: str) -> tuple[float, ...]:
    return tuple(channel / 255 for channel in bytes.fromhex(color))


def _draw_highlight(
    drawer: rdMolDraw2D.MolDraw2D, atom_pairs: list[tuple[int, int]], dark: bool
) -> str:
    """Return one wide SVG path through `atom_pairs`. Round line caps draw single atoms as dots."""
    if not atom_pairs:
        return ""
    points = (
        (drawer.GetDrawCoords(atom), drawer.GetDrawCoords(neighbor))
        for atom, neighbor in atom_pairs
    )
    outline = "".join(f"M{a.x:.1f} {a.y:.1f} {b.x:.1f} {b.y:.1f}" for a, b in points)
    left, right = (drawer.GetDrawCoords(Point2D(x, 0)).x for x in (0, _HIGHLIGHT_WIDTH))
    return (
        f"<path class='highlight' d='{outline}' stroke='#{_HIGHLIGHT_COLORS[dark].upper()}' "
        f"stroke-width='{right - left:.1f}' stroke-linecap='round'/>"
    )


def _merge_paths(svg: str) -> str:
    """Merge the SVG paths of equal style, since browser rendering time grows with element count."""
    outlines = defaultdict(list)
    for outline, style in _PATH.findall(svg):
        outlines[_convert_style_to_attributes(style)].append(outline)
    paths = (f"<path d='{''.join(parts)}' {attributes}/>" for attributes, parts in outlines.items())
    return "".join(paths).replace("\n", "")


@lru_cache(maxsize=256)
def _convert_style_to_attributes(style: str) -> str:
    """A strict Content-Security-Policy ignores `style`, but not presentation attributes."""
    return " ".join(f"{name}='{value}'" for name, value in _STYLE_PROPERTY.findall(style))
