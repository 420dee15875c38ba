"""The numba typing and LLVM lowering of `bit_ops`."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from sim.jit.bit_ops import XOR_WORD_COUNT, count_trailing_zeros, mark_unlikely, select_branchless, xor_words
from sim.jit.numba_internals import cgutils

_WORD_ARRAY = types.Array(types.uint64, 1, "C", readonly=True)


def _type_count_trailing_zeros(context: Any) -> Callable[..., Any]:
    return lambda word: types.int64 if word == types.uint64 else None


def _lower_count_trailing_zeros(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.cttz(args[0], cgutils.false_bit)


def _type_xor_words(context: Any) -> Callable[..., Any]:
    def infer_type(target: Any, target_start: Any, source: Any, source_start: Any) -> Any:
        are_word_arrays = context.can_convert(target, _WORD_ARRAY) and context.can_convert(source, _WORD_ARRAY)
        return types.none if target.mutable and are_word_arrays else None

    return infer_type


def _lower_xor_words(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    block_type = ir.VectorType(ir.IntType(64), XOR_WORD_COUNT)

    def get_block_pointer(array_argument: int, start_argument: int) -> Any:
        array = context.make_array(signature.args[array_argument])(context, builder, args[array_argument])
        start = context.cast(builder, args[start_argument], signature.args[start_argument], types.intp)
        if context.enable_boundscheck:
            for index in (start, builder.add(start, start.type(XOR_WORD_COUNT - 1))):
                cgutils.do_boundscheck(context, builder, index, array.nitems)
        return builder.bitcast(builder.gep(array.data, [start]), block_type.as_pointer())

    target = get_block_pointer(0, 1)
    source = get_block_pointer(2, 3)
    result = builder.xor(builder.load(target, align=8, typ=block_type), builder.load(source, align=8, typ=block_type))
    builder.store(result, target, align=8)
    return context.get_dummy_value()


def _type_select_branchless(context: Any) -> Callable[..., Any]:
    return lambda condition, if_true, if_false: context.unify_types(types.unliteral(if_true), types.unliteral(if_false))


def _lower_select_branchless(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    target_types = (types.boolean, signature.return_type, signature.return_type)
    operands = [
        context.cast(builder, value, source_type, target_type)
        for value, source_type, target_type in zip(args, signature.args, target_types, strict=True)
    ]
    selected = builder.select(*operands)
    selected.set_metadata("unpredictable", builder.module.add_metadata([]))
    return selected


def _lower_mark_unlikely(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    function_type = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t] * 2)
    expect = cgutils.get_or_insert_function(builder.module, function_type, "llvm.expect.i1")
    return builder.call(expect, [args[0], cgutils.false_bit])


type_callable(mark_unlikely)(lambda context: lambda condition: types.boolean)
lower_builtin(mark_unlikely, types.Boolean)(_lower_mark_unlikely)
type_callable(count_trailing_zeros)(_type_count_trailing_zeros)
lower_builtin(count_trailing_zeros, types.uint64)(_lower_count_trailing_zeros)
type_callable(xor_words)(_type_xor_words)
lower_builtin(xor_words, types.Array, types.Integer, types.Array, types.Integer)(_lower_xor_words)
type_callable(select_branchless)(_type_select_branchless)
lower_builtin(select_branchless, types.Any, types.Any, types.Any)(_lower_select_branchless)
