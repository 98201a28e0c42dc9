"""Accessors for the hits of a result."""


def get_ids(result):
    return [hit.id for hit in result.hits]
