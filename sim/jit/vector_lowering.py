"""The numba typing and LLVM lowering of `vector_ops`."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from sim.jit.numba_internals import cgutils
from sim.jit.vector_ops import (
    accumulate,
    add_products,
    argmax,
    compare_less,
    copy_elements,
    gather,
    gather_column,
    load_elements,
    load_vector,
    maximum,
    reduce_max,
    replace_element,
    scatter,
    scatter_column,
    store_vector,
)

INDEX_TYPE = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    """The numba type of `count` floats in a SIMD register."""

    def __init__(self, count: int, dtype: Any) -> None:
        self.count = count
        self.dtype = dtype
        super().__init__(f"Vector({count}, {dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Vector) -> None:
        super().__init__(
            manager, numba_type, ir.VectorType(manager.lookup(numba_type.dtype).get_value_type(), numba_type.count)
        )


def _promote_dtypes(*numba_types: Any) -> Any:
    """Return float64 if any of these scalars, arrays or vectors is float64, and otherwise float32."""
    return (
        types.float64
        if any(getattr(numba_type, "dtype", numba_type) == types.float64 for numba_type in numba_types)
        else types.float32
    )


def _register_intrinsic(
    function: Any, infer_type: Callable[..., Any], lower: Callable[..., Any], *numba_types: Any
) -> None:
    type_callable(function)(lambda context: infer_type)
    lower_builtin(function, *numba_types)(lower)


def _pack_scalars(builder: Any, scalars: list[Any]) -> Any:
    packed = ir.Constant(ir.VectorType(scalars[0].type, len(scalars)), ir.Undefined)
    for index, scalar in enumerate(scalars):
        packed = builder.insert_element(packed, scalar, INDEX_TYPE(index))
    return packed


def _cast_to_vector(context: Any, builder: Any, value: Any, numba_type: Any, target: Vector) -> Any:
    """Broadcast a scalar, or widen a vector, to the type `target`."""
    if isinstance(numba_type, Vector):
        return value if numba_type == target else builder.fpext(value, context.get_value_type(target))
    return _pack_scalars(builder, [context.cast(builder, value, numba_type, target.dtype)] * target.count)


def _get_vector_pointer(
    context: Any, builder: Any, numba_type: Any, array: Any, count: int | None = None
) -> tuple[Any, Any]:
    """Return the array's address as a pointer to an LLVM vector of `count` or all elements, and that vector's type."""
    vector_type = ir.VectorType(context.get_data_type(numba_type.dtype), count or numba_type.shape[0])
    return builder.bitcast(
        context.make_array(numba_type)(context, builder, array).data, vector_type.as_pointer()
    ), vector_type


def _load_array(context: Any, builder: Any, numba_type: Any, array: Any, target_type: Any) -> Any:
    pointer, stored_type = _get_vector_pointer(context, builder, numba_type, array, target_type.count)
    loaded = builder.load(pointer, align=1, typ=stored_type)
    return loaded if stored_type == target_type else builder.uitofp(loaded, target_type)


def _infer_loaded_type(array: Any) -> Vector:
    return Vector(array.shape[0], _promote_dtypes(array))


def _lower_load_vector(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _load_array(context, builder, signature.args[0], args[0], context.get_value_type(signature.return_type))


def _lower_load_elements(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (array_type,) = signature.args
    data = context.make_array(array_type)(context, builder, args[0]).data
    scalars = []
    for index in range(array_type.shape[0]):
        # Atomic, so that LLVM does not merge the loads.
        element = builder.load_atomic(
            builder.gep(data, [INDEX_TYPE(index)]), "unordered", array_type.dtype.bitwidth // 8
        )
        scalars.append(context.cast(builder, element, array_type.dtype, signature.return_type.dtype))
    return _pack_scalars(builder, scalars)


def _lower_store_vector(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, vector_type = signature.args
    values = _cast_to_vector(context, builder, args[1], vector_type, Vector(vector_type.count, array_type.dtype))
    builder.store(values, _get_vector_pointer(context, builder, array_type, args[0])[0], align=1)
    return context.get_dummy_value()


def _lower_copy_elements(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer, vector_type = _get_vector_pointer(context, builder, signature.args[0], args[0])
    builder.store(_load_array(context, builder, signature.args[1], args[1], vector_type), pointer, align=1)
    return context.get_dummy_value()


def _lower_add_products(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer, vector_type = _get_vector_pointer(context, builder, signature.args[0], args[0])
    totals, indices, factors = (
        _load_array(context, builder, signature.args[index], args[index], vector_type) for index in (0, 2, 3)
    )
    values_type = ir.VectorType(INDEX_TYPE, signature.args[1].shape[0])
    values = _load_array(context, builder, signature.args[1], args[1], values_type)
    scalar_indices = (builder.extract_element(indices, INDEX_TYPE(index)) for index in range(vector_type.count))
    selected = _pack_scalars(builder, [builder.extract_element(values, index) for index in scalar_indices])
    builder.store(builder.add(totals, builder.mul(selected, factors)), pointer, align=1)
    return context.get_dummy_value()


def _lower_accumulate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer, target_type = _get_vector_pointer(context, builder, signature.args[0], args[0])
    totals = _load_array(context, builder, signature.args[0], args[0], target_type)
    amounts = _load_array(context, builder, signature.args[1], args[1], target_type)
    builder.store(builder.fadd(totals, amounts), pointer, align=1)
    return context.get_dummy_value()


def _get_element_addresses(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Return the addresses in a table for the arguments (table, rows) or, if it is 2-D, (table, rows, column)."""
    table_type, rows_type, *_ = signature.args
    table = context.make_array(table_type)(context, builder, args[0])
    if isinstance(rows_type, types.Integer):
        rows = [context.cast(builder, args[1], rows_type, types.uintp)]
    else:
        data = context.make_array(rows_type)(context, builder, args[1]).data
        pointers = (builder.gep(data, [INDEX_TYPE(index)]) for index in range(rows_type.shape[0]))
        rows = [builder.zext(builder.load(pointer), cgutils.intp_t) for pointer in pointers]
    columns = [context.cast(builder, args[2], signature.args[2], types.uintp)] if table_type.ndim == 2 else []
    return [
        cgutils.get_item_pointer(
            context, builder, table_type, table, [row, *columns], boundscheck=context.enable_boundscheck
        )
        for row in rows
    ]


def _infer_gathered_type(table: Any, rows: Any, column: Any = None) -> Any:
    return table.dtype if isinstance(rows, types.Integer) else Vector(rows.shape[0], table.dtype)


def _lower_gather(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    scalars = [builder.load(address) for address in _get_element_addresses(context, builder, signature, args)]
    return _pack_scalars(builder, scalars) if isinstance(signature.return_type, Vector) else scalars[0]


def _lower_scatter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    addresses = _get_element_addresses(context, builder, signature, args)
    values = _cast_to_vector(
        context, builder, args[-1], signature.args[-1], Vector(len(addresses), signature.args[0].dtype)
    )
    for index, address in enumerate(addresses):
        builder.store(builder.extract_element(values, INDEX_TYPE(index)), address)
    return context.get_dummy_value()


def _lower_maximum(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", *args), *args)


def _compare_to_mask(builder: Any, compare: Callable[..., Any], left: Any, right: Any) -> Any:
    """Return 64 bits, of which bit i compares element i. Zeros pad the vectors, since other lengths compile poorly."""
    count = left.type.count
    padded_count = -(-count // 4) * 4
    indices = ir.Constant(ir.VectorType(INDEX_TYPE, padded_count), [min(index, count) for index in range(padded_count)])
    padded = (builder.shuffle_vector(vector, ir.Constant(left.type, None), indices) for vector in (left, right))
    return builder.zext(builder.bitcast(compare(*padded), ir.IntType(padded_count)), ir.IntType(64))


def _lower_compare_less(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _compare_to_mask(builder, partial(builder.fcmp_ordered, "<"), *args)


def _lower_replace_element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    count = signature.return_type.count
    index = _pack_scalars(builder, [context.cast(builder, args[1], signature.args[1], types.uint32)] * count)
    is_selected = builder.icmp_unsigned("==", index, ir.Constant(index.type, list(range(count))))
    other = _cast_to_vector(context, builder, args[2], signature.args[2], signature.return_type)
    return builder.select(is_selected, other, args[0])


def _lower_reduce_max(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    function_type = ir.FunctionType(args[0].type.element, [args[0].type])
    name = f"llvm.vector.reduce.fmax.v{args[0].type.count}f{signature.args[0].dtype.bitwidth}"
    intrinsic = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(intrinsic, args, fastmath=["nnan", "nsz"])


def _lower_argmax(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    count = signature.args[0].count
    largest = _pack_scalars(builder, [_lower_reduce_max(context, builder, signature, args)] * count)
    # The unordered comparison also holds for NaN, so the result is always an index.
    mask = _compare_to_mask(builder, partial(builder.fcmp_unordered, ">="), args[0], largest)
    return builder.trunc(builder.cttz(mask, cgutils.true_bit), INDEX_TYPE)


def _register_operator(operation: Any, instruction: str) -> None:
    def infer_type(left: Any, right: Any) -> Any:
        counts = {numba_type.count for numba_type in (left, right) if isinstance(numba_type, Vector)}
        return Vector(counts.pop(), _promote_dtypes(left, right)) if len(counts) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = _cast_to_vector(context, builder, args[0], signature.args[0], signature.return_type)
        right = _cast_to_vector(context, builder, args[1], signature.args[1], signature.return_type)
        return getattr(builder, instruction)(left, right)

    _register_intrinsic(operation, infer_type, lower, Vector, Vector)
    lower_builtin(operation, Vector, types.Number)(lower)
    lower_builtin(operation, types.Number, Vector)(lower)


_register_intrinsic(load_vector, _infer_loaded_type, _lower_load_vector, types.Array)
_register_intrinsic(load_elements, _infer_loaded_type, _lower_load_elements, types.Array)
_register_intrinsic(store_vector, lambda array, values: types.none, _lower_store_vector, types.Array, Vector)
_register_intrinsic(copy_elements, lambda target, source: types.none, _lower_copy_elements, types.Array, types.Array)
_register_intrinsic(
    add_products, lambda totals, values, indices, factors: types.none, _lower_add_products, *[types.Array] * 4
)
_register_intrinsic(accumulate, lambda totals, amounts: types.none, _lower_accumulate, types.Array, types.Array)
_register_intrinsic(gather, _infer_gathered_type, _lower_gather, types.Array, types.Array)
_register_intrinsic(gather_column, _infer_gathered_type, _lower_gather, types.Array, types.Any, types.Integer)
_register_intrinsic(
    scatter_column, lambda table, rows, column, values: types.none, _lower_scatter, types.Array, *[types.Any] * 3
)
_register_intrinsic(maximum, lambda left, right: left, _lower_maximum, Vector, Vector)
_register_intrinsic(compare_less, lambda left, right: types.uint64, _lower_compare_less, Vector, Vector)
_register_intrinsic(scatter, lambda table, rows, values: types.none, _lower_scatter, types.Array, types.Array, Vector)
_register_intrinsic(
    replace_element, lambda values, index, other: values, _lower_replace_element, Vector, types.Integer, types.Any
)
_register_intrinsic(reduce_max, lambda values: values.dtype, _lower_reduce_max, Vector)
_register_intrinsic(argmax, lambda values: types.uint32, _lower_argmax, Vector)
_register_operator(operator.add, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")
_register_operator(operator.truediv, "fdiv")
