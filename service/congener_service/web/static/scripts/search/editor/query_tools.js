/** The tools that toggle a query feature of the clicked atom or bond. */

import { getElement } from "../../dom.js";
import { toolkit } from "./conversion.js";

/** @import { Molecule } from "openchemlib" */
/** @import { Target } from "./canvas_input.js" */

/** @typedef {(molecule: Molecule, target: Target) => Promise<void>} QueryTool */

const elementsInput = getElement("atom-list", "input");
elementsInput.addEventListener("input", () => elementsInput.setCustomValidity(""));

/** @type {QueryTool} */
export async function toggleAnyAtom(molecule, { atom }) {
  if (atom < 0) return;
  const { Molecule } = await toolkit;
  const isAnyAtom = molecule.getAtomListString(atom) === ""; // otherwise it has the symbol
  clearAtomList(molecule, atom);
  molecule.setAtomQueryFeature(atom, Molecule.cAtomQFAny, !isAnyAtom);
}

/** @type {QueryTool} */
export async function toggleAtomList(molecule, { atom }) {
  if (atom < 0) return;
  const { Molecule } = await toolkit;
  const symbols = elementsInput.value.split(/[\s,]+/).filter(Boolean);
  const elements = [...new Set(symbols.map((symbol) => Molecule.getAtomicNoFromLabel(symbol, 0)))];
  if (elements.length < 2 || elements.includes(0)) {
    elementsInput.setCustomValidity("Enter two or more element symbols, such as N,O,S.");
    return void elementsInput.reportValidity();
  }
  elements.sort((first, second) => first - second);
  molecule.setAtomQueryFeature(atom, Molecule.cAtomQFAny, false);
  if (String(molecule.getAtomList(atom)) === String(elements)) clearAtomList(molecule, atom);
  else molecule.setAtomList(atom, elements, false);
}

/** @type {QueryTool} */
export async function toggleAnyBond(molecule, { bond }) {
  if (bond < 0) return;
  const { cBondQFBondTypes } = (await toolkit).Molecule;
  const isAnyBond = Boolean(molecule.getBondQueryFeatures(bond) & cBondQFBondTypes);
  molecule.setBondQueryFeature(bond, cBondQFBondTypes, !isAnyBond);
}

/** @type {QueryTool} */
export async function toggleBlockedPosition(molecule, { atom }) {
  if (atom < 0) return;
  const { cAtomQFNoMoreNeighbours } = (await toolkit).Molecule;
  const isBlocked = molecule.getAtomQueryFeaturesObject(atom).noMoreNeighbours;
  molecule.setAtomQueryFeature(atom, cAtomQFNoMoreNeighbours, !isBlocked);
}

/**
 * @param {Molecule} molecule
 * @param {number} atom
 */
function clearAtomList(molecule, atom) {
  molecule.setAtomList(atom, [molecule.getAtomicNo(atom)], false); // one element is no list
}
