import pytest

from congener import InvalidInputError
from congener.models.where_parser import parse_conditions

FIELDS = ["Vendor", "Stock", "Stock in mg", "IC50 (<1 uM)", "mw", "MW", "a=b", "5<x", "~pKa"]


@pytest.mark.parametrize(
    ("conditions", "kind", "name", "predicate"),
    [
        (["mw<=450"], "properties", "mw", {"max": 450}),
        ([" logP > -1.5 "], "properties", "logp", {"above": -1.5}),
        (["rings==2"], "properties", "rings", {"min": 2, "max": 2}),
        (["mw>=2e2", "mw<450", "mw<500", "mw>=1"], "properties", "mw", {"min": 200, "below": 450}),
        (["field:mw<3"], "fields", "mw", {"below": 3}),
        (["MW<3"], "fields", "MW", {"below": 3}),
        (["vendor=Enamine"], "fields", "Vendor", {"in": ["Enamine"]}),
        (["Vendor=007"], "fields", "Vendor", {"in": ["007"]}),
        (["Vendor=made in X, <5=ok"], "fields", "Vendor", {"in": ["made in X, <5=ok"]}),
        (['Vendor in A, "B, Inc" ,C'], "fields", "Vendor", {"in": ["A", "B, Inc", "C"]}),
        (["Vendor in A,B", "Vendor in B,C"], "fields", "Vendor", {"in": ["B"]}),
        (["Stock in mg>5"], "fields", "Stock in mg", {"above": 5}),
        (["Stock in mg in 5,6"], "fields", "Stock in mg", {"in": ["5", "6"]}),
        (["Stock in yes,soon"], "fields", "Stock", {"in": ["yes", "soon"]}),
        (["IC50 (<1 uM)<0.2"], "fields", "IC50 (<1 uM)", {"below": 0.2}),
        (["IC50 (<1 uM)=>10"], "fields", "IC50 (<1 uM)", {"in": [">10"]}),
        (["a=b=c"], "fields", "a=b", {"in": ["c"]}),
        (["200<mw<450"], "properties", "mw", {"above": 200, "below": 450}),
        ([" 5 >= logp >= -1.5 "], "properties", "logp", {"max": 5, "min": -1.5}),
        (["-1<=logp"], "properties", "logp", {"min": -1}),
        (["1<IC50 (<1 uM)<=2"], "fields", "IC50 (<1 uM)", {"above": 1, "max": 2}),
        (["5<x<7"], "fields", "5<x", {"below": 7}),
        (["vendor ~ Ena<mine~"], "fields", "Vendor", {"substring": "Ena<mine~"}),
        (["Vendor~ENA", "Vendor~enamine"], "fields", "Vendor", {"substring": "enamine"}),
        (["Vendor=~5"], "fields", "Vendor", {"in": ["~5"]}),
        (["~pKa>4"], "fields", "~pKa", {"above": 4}),
    ],
)
def test_parse_conditions_returns_filters(conditions, kind, name, predicate):
    assert parse_conditions(conditions, FIELDS) == {kind: {name: predicate}}


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (["mw"], "expected a name, an operator and a value"),
        (["mw<="], "the value is missing"),
        (["mw<heavy"], "'heavy' is not a number"),
        (["mw<nan"], "'nan' is not a number"),
        (["mw=<450"], "'<450' is not a number"),
        (["Stock<1,000"], "'1,000' is not a number"),
        (["rings in 1,2"], "a property is a number"),
        (["mw~45"], "a property is a number"),
        (["1,000<mw<2000"], "'1,000' is not a number"),
        (["200<weight<450"], "unknown property or field"),
        (["Vendor~"], "the value is missing"),
        (["Vendor~a", "Vendor~b"], "one ~ condition"),
        (["Vendor!=A"], "!= is not supported"),
        (["Vendor=A", "Vendor=B"], "'Vendor=B': no value satisfies both"),
        (["Mw<3"], "unknown property or field"),
        (["color=red"], "properties are: mw, logp, .*. The fields are: Vendor, Stock, "),
    ],
)
def test_invalid_condition_raises_specific_error(conditions, message):
    with pytest.raises(InvalidInputError, match=message):
        parse_conditions(conditions, FIELDS)
