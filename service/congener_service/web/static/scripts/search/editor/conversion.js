/**
 * Conversion between the query's text and openchemlib's molecules.
 *
 * A drawing's coordinates encode its stereochemistry, and openchemlib's layouts and SMILES both
 * turn some trans bonds cis. So the editor exchanges only molfiles, which the service converts.
 */

import { convertPattern, fetchDepictions, readQueries } from "../../api.js";

/** @import { Molecule } from "openchemlib" */

// openchemlib runs on the main thread, and is slow for a large structure.
const MAX_ATOMS = 300;
const MAX_RING_CLOSURES = 30;

/** In openchemlib's molfile: an any-atom, a list, an atom's condition, or a query bond. */
const QUERY_FEATURE =
  /^M {2}V30 \d+ (?:A |NOT|\[|[5-8] \d+ \d+(?: |$))|\b(?:SUBST|HCOUNT|RBCNT|TOPO)=/m;

/** @type {Promise<typeof import("openchemlib")>} */
export const toolkit = import(new URL("../../../vendor/openchemlib.js", import.meta.url).href);

/** @param {Molecule} molecule */
export const hasQueryFeatures = (molecule) => QUERY_FEATURE.test(convertToMolfile(molecule));

/**
 * Return a copy in which explicit hydrogens stay atoms, even if it has query features.
 * @param {Molecule} molecule
 */
export function copyMolecule(molecule) {
  const copy = molecule.getCompactCopy();
  copy.setHydrogenProtection(true);
  return copy;
}

/**
 * Return a code for the structure and its query features that is independent of coordinates.
 * @param {Molecule} molecule
 */
export async function getIdCode(molecule) {
  return (await toolkit).Molecule.fromMolfile(convertToMolfile(molecule)).getIDCode();
}

/**
 * Return SMARTS for a pattern, and otherwise SMILES. Without the service, return a molfile.
 * SMILES cannot stand for a drawn pattern, since its `C` would exclude aromatic carbons.
 * @param {Molecule} molecule
 * @param {boolean} isPattern
 */
export async function convertToText(molecule, isPattern) {
  if (!molecule.getAllAtoms()) return "";
  // openchemlib writes a blocked position as -1, which in the molfile format means no neighbors.
  const molfile = convertToMolfile(molecule).replaceAll("SUBST=-1", "SUBST=-2");
  if (isPattern || hasQueryFeatures(molecule))
    return (await convertPattern(molfile).catch(() => undefined))?.smarts ?? molfile;
  const [query] = await readQueries(new File([molfile], "drawing")).catch(() => []);
  if (!query) return molfile;
  // An invalid molecule has no stereochemistry to preserve, and the search reports its error.
  return ("smiles" in query && query.smiles) || molecule.getCompactCopy().toIsomericSmiles();
}

/**
 * Return the drawing of `structure`, or undefined if the editor cannot show it.
 * @param {string} structure SMILES, SMARTS, an InChI or a molfile.
 * @param {boolean} isPattern
 * @param {AbortSignal} [signal]
 */
export async function computeLayout(structure, isPattern, signal) {
  if (structure.includes("\n")) return parseStructure(structure);
  if (isPattern) {
    const molfile = (await convertPattern(structure, signal).catch(() => undefined))?.molfile;
    return molfile ? parseStructure(molfile.replace(/^(M {2}V30 \d+) \* /gm, "$1 A ")) : undefined;
  }
  if (!structure.startsWith("InChI=") && !(await parseStructure(structure))) return undefined;
  const request = { structures: [structure], format: "molfile" };
  const [molfile] = await fetchDepictions(request, signal).catch(() => []);
  return molfile ? parseStructure(molfile) : undefined;
}

/**
 * Return true only if `first` and `second` both parse and differ, ignoring stereochemistry.
 * @param {string} first
 * @param {string} second
 */
export async function isDifferentStructure(first, second) {
  if (first === second) return false;
  const [firstCode, secondCode] = [
    await getIdCodeWithoutStereo(first),
    await getIdCodeWithoutStereo(second),
  ];
  return Boolean(firstCode && secondCode && firstCode !== secondCode);
}

/**
 * Return the ID code of the connectivity only. A molfile's coordinates would add stereochemistry.
 * @param {string} structure
 */
async function getIdCodeWithoutStereo(structure) {
  const smiles = structure.includes("\n")
    ? (await parseStructure(structure))?.toIsomericSmiles()
    : structure;
  return smiles && (await parseStructure(smiles.replace(/[/\\@]/g, "")))?.getIDCode();
}

/** @param {Molecule} molecule */
const convertToMolfile = (molecule) =>
  copyMolecule(molecule)
    .toMolfileV3()
    .replace(/^(M {2}V30 \d+) \? /gm, "$1 * "); // openchemlib writes a wildcard as "?"

/**
 * @param {string} structure SMILES gives a molecule with no coordinates.
 * @returns {Promise<Molecule | undefined>} Undefined if it is too large or fails to parse.
 */
async function parseStructure(structure) {
  const { Molecule } = await toolkit;
  try {
    const molecule = structure.includes("\n")
      ? Molecule.fromMolfile(structure.replaceAll("SUBST=-2", "SUBST=-1"))
      : Molecule.fromSmiles(structure.split(/\s/)[0], { noCoordinates: true });
    const atomCount = molecule.getAllAtoms();
    if (atomCount > MAX_ATOMS || molecule.getAllBonds() - atomCount >= MAX_RING_CLOSURES) return;
    // Without the chiral flag openchemlib reads a racemate, but the service reads one enantiomer.
    for (let atom = 0; atom < atomCount && structure.includes("V2000"); atom += 1)
      molecule.setAtomESR(atom, Molecule.cESRTypeAbs, -1);
    return molecule;
  } catch {
    return undefined;
  }
}
