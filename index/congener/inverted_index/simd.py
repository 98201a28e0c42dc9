"""SIMD intrinsics on a stripe: a 512-bit vector with one bit for each of 512 rows.

LLVM lowers each operation to one AVX-512 instruction, two AVX2 instructions, or four SSE2 or NEON
instructions. The intrinsics can be called only from kernels.
"""
# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201, ANN202

import operator

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

STRIPE_WORDS = 8
STRIPE_ROWS = 64 * STRIPE_WORDS

_INT32 = ir.IntType(32)
_VECTOR = ir.VectorType(ir.IntType(64), STRIPE_WORDS)
_BYTE = ir.IntType(8)


class _StripeType(types.Type):
    pass


_stripe_type = _StripeType("stripe")


@register_model(_StripeType)
class _StripeModel(models.PrimitiveModel):
    def __init__(self, manager, numba_type) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _emit_element_address(context, builder, signature, arguments):
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _emit_splat(builder, value, lane_count):
    first_lane = builder.insert_element(
        ir.VectorType(value.type, lane_count)(None), value, _INT32(0)
    )
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(_INT32, lane_count)(None))


@intrinsic
def load_stripe(_context, words, offset):
    """Load the stripe that starts at `words[offset]`."""

    def generate_code(context, builder, signature, arguments):
        address = _emit_element_address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=8)

    return _stripe_type(words, types.int64), generate_code


@intrinsic
def store_stripe(_context, words, offset, stripe):
    """Store `stripe` starting at `words[offset]`."""

    def generate_code(context, builder, signature, arguments):
        address = _emit_element_address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=8)

    return types.void(words, types.int64, _stripe_type), generate_code


@intrinsic
def prefetch_cache_line(_context, array, offset):
    """Prefetch the cache line of `array[offset]`. An out-of-bounds offset is harmless."""

    def generate_code(context, builder, signature, arguments):
        address = _emit_element_address(context, builder, signature, arguments)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        read_access, high_locality, data_cache = _INT32(0), _INT32(3), _INT32(1)
        builder.call(
            prefetch,
            [builder.bitcast(address, cgutils.voidptr_t), read_access, high_locality, data_cache],
        )

    return types.void(array, types.int64), generate_code


@intrinsic
def broadcast_word(_context, word):
    """Return a stripe with `word` in every lane: 0 selects no row, and -1 all rows."""

    def generate_code(_context, builder, _signature, arguments):
        return _emit_splat(builder, arguments[0], STRIPE_WORDS)

    return _stripe_type(types.int64), generate_code


@intrinsic
def has_set_bit(_context, stripe):
    """Return whether any bit is set."""

    def generate_code(_context, builder, _signature, arguments):
        lanes = builder.icmp_unsigned("!=", arguments[0], _VECTOR(None))
        lane_bits = ir.IntType(STRIPE_WORDS)
        return builder.icmp_unsigned("!=", builder.bitcast(lanes, lane_bits), lane_bits(0))

    return types.boolean(_stripe_type), generate_code


def _emit_byte_load(context, builder, signature, arguments, lane_count):
    address = _emit_element_address(context, builder, signature, arguments)
    vector = ir.VectorType(_BYTE, lane_count)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


@intrinsic
def get_max_byte(_context, array, offset):
    """Return the maximum of the STRIPE_ROWS bytes that start at `array[offset]`."""

    def generate_code(context, builder, signature, arguments):
        loaded = _emit_byte_load(context, builder, signature, arguments, STRIPE_ROWS)
        name, argument_types = f"llvm.vector.reduce.umax.v{STRIPE_ROWS}i8", [loaded.type]
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_BYTE, argument_types), name
        )
        return builder.zext(builder.call(reduce, [loaded]), _VECTOR.element)

    return types.int64(array, types.int64), generate_code


@intrinsic
def extract_bit_plane(_context, array, offset, bit):
    """Pack bit `bit` of each of the 64 bytes that start at `array[offset]` into a uint64."""

    def generate_code(context, builder, signature, arguments):
        loaded = _emit_byte_load(context, builder, signature, arguments, 64)
        mask = _emit_splat(builder, builder.shl(_BYTE(1), builder.trunc(arguments[2], _BYTE)), 64)
        is_set = builder.icmp_unsigned("!=", builder.and_(loaded, mask), loaded.type(None))
        return builder.bitcast(is_set, _VECTOR.element)

    return types.uint64(array, types.int64, types.int64), generate_code


@intrinsic
def count_trailing_zeros(_context, word):
    """Return the index of the lowest set bit of a 64-bit word."""

    def generate_code(_context, builder, _signature, arguments):
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.uint64), generate_code


@intrinsic
def count_set_bits(_context, word):
    """Return the population count of a 64-bit word."""

    def generate_code(_context, builder, _signature, arguments):
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate_code


def _define_operator(python_operator, instruction) -> None:
    @intrinsic
    def apply_instruction(_context, left, right):
        def generate_code(_context, builder, _signature, arguments):
            return instruction(builder, *arguments)

        return _stripe_type(_stripe_type, _stripe_type), generate_code

    @overload(python_operator, jit_options={"forceinline": True})
    def _overload_for_stripes(left, right):
        if left == right == _stripe_type:
            return lambda left, right: apply_instruction(left, right)
        return None


_define_operator(operator.and_, ir.IRBuilder.and_)
_define_operator(operator.or_, ir.IRBuilder.or_)
_define_operator(operator.xor, ir.IRBuilder.xor)
