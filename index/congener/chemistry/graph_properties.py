"""The properties that RDKit defines as a number of SMARTS matches, as graph index queries."""

from collections.abc import Mapping
from functools import cache

from rdkit import Chem

from congener.chemistry.query_graphs import compile_query
from congener.graphs import CompiledQuery

_ROTOR_ATOM = (
    "!$(*#*)&!D1&!$(C(F)(F)F)&!$(C(Cl)(Cl)Cl)&!$(C(Br)(Br)Br)&!$(C([CH3])([CH3])[CH3])&!$([CH3])"
)
_NOT_AMIDE_LIKE = (
    "!$([CD3](=[N,O,S])-!@[#7,O,S!D1])&!$([#7,O,S!D1]-!@[CD3]=[N,O,S])"
    "&!$([CD3](=[N+])-!@[#7!D1])&!$([#7!D1]-!@[CD3]=[N+])"
)
# The definitions of CalcNumHBD, CalcNumHBA and CalcNumRotatableBonds, which RDKit does not export.
_PROPERTY_SMARTS = {
    "hbd": "[N&!H0&v3,N&!H0&+1&v4,O&H1&+0,S&H1&+0,n&H1&+0]",
    "hba": (
        "[$([O,S;H1;v2]-[!$(*=[O,N,P,S])]),$([O,S;H0;v2]),$([O,S;-]),"
        "$([N;v3;!$(N-*=!@[O,N,P,S])]),$([nH0X2,o,s;+0])]"
    ),
    "rotatable_bonds": f"[{_ROTOR_ATOM}&{_NOT_AMIDE_LIKE}]-,:;!@[{_ROTOR_ATOM}]",
}


@cache
def compile_property_queries() -> Mapping[str, CompiledQuery]:
    """Return the `counted_queries` of `graph_index.properties.compute_properties`."""
    return {
        name: compile_query([(Chem.MolFromSmarts(smarts), False)])
        for name, smarts in _PROPERTY_SMARTS.items()
    }
