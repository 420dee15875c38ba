"""numba pipelines that optimise each piece of code once.

By default numba optimises every callee, generates its machine code, and does both again in each of its callers. That
is most of the time of a first run, although only the kernel's own code is ever executed.
"""

from collections.abc import Mapping
from typing import Any

from llvmlite import binding

from sim.jit.numba_internals import (
    Compiler,
    InlineClosureLikes,
    JITCodeLibrary,
    NativeLowering,
    NopythonRewrites,
    make_function,
    register_pass,
)


def replace_passes(pipelines: list[Any], replacements: Mapping[Any, type | None]) -> list[Any]:
    """Return the result of `Compiler.define_pipelines` with some passes replaced or, for None, removed."""
    (pipeline,) = pipelines
    passes = [(replacements.get(stage, stage), label) for stage, label in pipeline.passes]
    pipeline.passes = [(stage, label) for stage, label in passes if stage]
    pipeline.finalize()
    return [pipeline]


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    """LLVM IR that callers can link, but that has no machine code."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:  # simplified once here, instead of in every kernel
                pass_manager, pass_builder = self._codegen._function_pass_manager(opt=1)
                pass_manager.run(function, pass_builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


@register_pass(mutates_CFG=True, analysis_only=False)
class _LinkOnlyLowering(NativeLowering):  # type: ignore[misc]
    _name = "link_only_lowering"

    def run_pass(self, state: Any) -> bool:
        context = state.targetctx
        state.library = _LinkOnlyLibrary(context.codegen(), state.func_id.func_qualname)
        state.flags.no_compile = True
        super().run_pass(state)
        descriptor = state.cr.fndesc
        # Callers look up the IR by this entry point. Like that of any overload, it has no address.
        entry_point = make_function(descriptor.lookup_module(), descriptor.qualname, "", 0, state.cr.env, ())
        context.insert_user_function(entry_point, descriptor, [state.library])
        state.cr = state.cr._replace(cfunc=entry_point)
        return True


class CalleeCompiler(Compiler):  # type: ignore[misc]
    """For sim's own functions. They must not print, call themselves, or contain a closure or a comprehension."""

    def define_pipelines(self) -> list[Any]:
        replacements = {NativeLowering: _LinkOnlyLowering, InlineClosureLikes: None, NopythonRewrites: None}
        return replace_passes(super().define_pipelines(), replacements)


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Optimised in one run of LLVM's O2 pipeline, after linking. numba's three runs, at O3, give no faster rollout."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_interleaving = False
        options.slp_vectorization = False
        options.loop_vectorization = True
        pass_builder = binding.create_pass_builder(self._codegen._tm, options)
        pass_manager = pass_builder.getModulePassManager()
        pass_manager.add_refprune_pass()
        pass_manager.run(self._final_module, pass_builder)


class KernelCompiler(Compiler):  # type: ignore[misc]
    """For a function that Python calls. Its array arguments must not overlap."""

    def define_pipelines(self) -> Any:
        state = self.state
        state.flags.noalias = True  # values stay in registers across stores, and unread stores are removed
        state.library = _KernelLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()
