"""A stripe as a vector of 64 byte counters."""
# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201, ANN202

from numba.extending import intrinsic


@intrinsic
def add_bytes(_context, left, right):
    """Add two stripes byte by byte. No sum may exceed 255. Only a kernel can call this."""

    def generate_code(_context, builder, _signature, arguments):
        return builder.add(*arguments)

    return left(left, right), generate_code
