"""A numba pipeline for user code, which raises an error where numba would truncate or wrap a stored value."""

import operator
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from sim.jit.numba_internals import (
    Compiler,
    Lower,
    NativeLowering,
    as_dtype,
    cgutils,
    get_definition,
    guard,
    ir,
    register_pass,
)
from sim.jit.pipelines import replace_passes
from sim.model.field_values import FieldValueError, ValueRange, format_store_error, get_value_range, is_in_range
from sim.model.rng import below, chance

_REAL_TYPES = types.Boolean, types.Integer, types.Float
_COUNT_RANGE = ValueRange(low=1.0, limit=2.0**32 + 1, is_integer=True)
_RANGE_TYPES = types.float64, types.float64, types.boolean
_CHECK_RESULT = types.Tuple((types.boolean, types.float64))  # whether a value is invalid, and that value


def _check_scalar(value: float, low: float, limit: float, is_integer: bool) -> tuple[bool, float]:
    return not is_in_range(value, low, limit, is_integer), value


def _check_elements(values: Any, low: float, limit: float, is_integer: bool) -> tuple[bool, float]:
    for value in np.asarray(values).flat:
        if not is_in_range(np.float64(value), low, limit, is_integer):
            return True, np.float64(value)
    return False, 0.0


register_jitable(is_in_range)
register_jitable(_check_elements)


@cache
def _build_operation_check(operation: Callable[..., Any], operand_dtype: type) -> Callable[..., Any]:
    """Return a check of the result of a binary operation, computed in `operand_dtype` so that it cannot wrap."""

    def check_operation(operands: Any, low: float, limit: float, is_integer: bool) -> tuple[bool, float]:
        result = operation(operands[0] + operand_dtype(0), operands[1])
        return _check_elements(result, low, limit, is_integer)

    return check_operation


def _assign_elements(array: Any, values: Any) -> None:
    array[:] = values


def _get_element_type(value_type: Any) -> Any:
    value_type = value_type.type if isinstance(value_type, types.Optional) else value_type
    return types.unliteral(getattr(value_type, "dtype", value_type))


def _needs_check(source: Any, target: Any) -> bool:
    """Return whether a cast between these scalar types can change a value."""
    if not (isinstance(source, _REAL_TYPES) and isinstance(target, _REAL_TYPES)):
        return False
    if source == types.uint64 and target == types.int64:
        return False  # numba gives a difference of unsigned numbers as uint64, and this cast restores its sign
    return get_value_range(as_dtype(target)) is not None and not np.can_cast(as_dtype(source), as_dtype(target))


class _CheckedLower(Lower):  # type: ignore[misc]
    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.SetAttr | ir.SetItem | ir.StaticSetItem):
            target_type = self.typeof(inst.target.name)
            if isinstance(target_type, types.Record):
                self._lower_field_store(inst, target_type)
                return
            self._check_array_store(inst.target, inst.value)
        super().lower_inst(inst)

    def lower_expr(self, result_type: Any, expr: Any) -> Any:
        if expr.op == "inplace_binop":
            self._check_operation(expr.immutable_fn, expr.lhs, expr.rhs, expr.lhs)
        elif expr.op == "call":
            self._check_call(expr)
        return super().lower_expr(result_type, expr)

    def _lower_field_store(self, inst: Any, record_type: Any) -> None:
        key = inst.attr if isinstance(inst, ir.SetAttr) else self.fndesc.calltypes[inst].args[1].literal_value
        name = key if isinstance(key, str) else list(record_type.fields)[key]
        field_type = record_type.typeof(name)
        value_type = self.typeof(inst.value.name)
        self._check_store(f"field {name!r}", _get_element_type(field_type), inst.value)
        if isinstance(field_type, types.NestedArray) and value_type != field_type:
            # numba would copy the bytes, whatever the value's dtype, shape and strides.
            get_field = self.context.get_getattr(record_type, name)
            field = get_field(self.context, self.builder, record_type, self.loadvar(inst.target.name), name)
            arguments = field, self.loadvar(inst.value.name)
            self.context.compile_internal(self.builder, _assign_elements, types.none(field_type, value_type), arguments)
        else:
            super().lower_inst(inst)

    def _select_field_view(self, array: Any) -> Any:
        """Enter a block that runs only if `array` is part of a record. A local array has a meminfo, and is exempt."""
        struct = self.context.make_array(self.typeof(array.name))(self.context, self.builder, self.loadvar(array.name))
        return self.builder.if_then(cgutils.is_null(self.builder, struct.meminfo))

    def _check_array_store(self, array: Any, value: Any) -> None:
        array_type = self.typeof(array.name)
        if isinstance(array_type, types.Array):
            with self._select_field_view(array):
                self._check_store("an array element", array_type.dtype, value)

    def _check_store(self, target: str, target_type: Any, value: Any) -> None:
        if _needs_check(_get_element_type(self.typeof(value.name)), target_type):
            dtype = as_dtype(target_type)
            self._check_value(value, get_value_range(dtype), format_store_error(target, dtype), target_type)

    def _check_value(self, variable: Any, value_range: Any, template: str, target_type: Any = None) -> None:
        value = self.loadvar(variable.name)
        value_type = self.typeof(variable.name)
        if isinstance(value_type, types.Array | types.Sequence):
            self._emit_check(_check_elements, value, value_type, value_range, template)
            return
        if value_type == types.uint64 and getattr(target_type, "signed", False):
            value_type = types.int64  # see _needs_check
        number = self.context.cast(self.builder, value, value_type, types.float64)
        self._emit_check(_check_scalar, number, types.float64, value_range, template)

    def _check_operation(self, operation: Callable[..., Any], left: Any, right: Any, output: Any) -> None:
        output_type = self.typeof(output.name)
        if not (isinstance(output_type, types.Array) and isinstance(output_type.dtype, _REAL_TYPES)):
            return
        dtype = as_dtype(output_type.dtype)
        operand_types = [self.typeof(left.name), self.typeof(right.name)]
        element_types = set(map(_get_element_type, operand_types))
        is_division = operation in (operator.truediv, np.divide)
        has_fractions = is_division or any(isinstance(element_type, types.Float) for element_type in element_types)
        if get_value_range(dtype) is None or (dtype.itemsize == 8 and not has_fractions):
            return
        if element_types == {types.boolean} and not has_fractions:
            return
        check = _build_operation_check(operation, np.float64 if has_fractions else np.int64)
        operands_type = types.Tuple(operand_types)
        with self._select_field_view(output):
            operands = [self.loadvar(left.name), self.loadvar(right.name)]
            packed = self.context.make_tuple(self.builder, operands_type, operands)
            template = format_store_error("an array element", dtype)
            self._emit_check(check, packed, operands_type, get_value_range(dtype), template)

    def _check_call(self, expr: Any) -> None:
        function = getattr(self.typeof(expr.func.name), "typing_key", None)
        arguments = [*expr.args, *dict(expr.kws).values()]
        definition = guard(get_definition, self.func_ir, expr.func)
        if function is below or function is chance:
            for argument in arguments:
                if isinstance(self.typeof(argument.name), _REAL_TYPES):
                    self._check_rng_argument(function, argument)
        elif isinstance(definition, ir.Expr) and definition.op == "getattr" and definition.attr == "fill":
            for argument in arguments:
                self._check_array_store(definition.value, argument)
        elif isinstance(function, np.ufunc) and function.nin == 2 and len(arguments) == 3:
            self._check_operation(function, *arguments)

    def _check_rng_argument(self, function: Callable[..., Any], argument: Any) -> None:
        if function is below:
            self._check_value(argument, _COUNT_RANGE, "below(dice, n) needs a whole n from 1 to 2**32, not {value}")
            return
        probability = self.context.cast(
            self.builder, self.loadvar(argument.name), self.typeof(argument.name), types.float64
        )
        is_nan = self.builder.fcmp_unordered("uno", probability, probability)
        self._raise_if(is_nan, "chance(dice, p) needs a number p, not {value}", probability)

    def _emit_check(
        self, check: Callable[..., Any], value: Any, value_type: Any, value_range: Any, template: str
    ) -> None:
        bounds = map(self.context.get_constant, _RANGE_TYPES, value_range, strict=True)
        signature = _CHECK_RESULT(value_type, *_RANGE_TYPES)
        result = self.context.compile_internal(self.builder, check, signature, [value, *bounds])
        is_invalid, invalid_value = cgutils.unpack_tuple(self.builder, result)
        self._raise_if(is_invalid, template, invalid_value)

    def _raise_if(self, condition: Any, template: str, invalid_value: Any) -> None:
        with self.builder.if_then(condition, likely=False):
            message = f"{Path(self.loc.filename).name}, line {self.loc.line}: {template}"
            self.return_dynamic_exception(FieldValueError, (message, invalid_value), (None, types.float64))


@register_pass(mutates_CFG=True, analysis_only=False)
class _CheckedLowering(NativeLowering):  # type: ignore[misc]
    _name = "checked_lowering"
    lowering_class = _CheckedLower


class CheckedCompiler(Compiler):  # type: ignore[misc]
    """numba's default pipeline, with a range check before each store that could change a value."""

    def define_pipelines(self) -> list[Any]:
        return replace_passes(super().define_pipelines(), {NativeLowering: _CheckedLowering})
