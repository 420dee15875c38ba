"""The process that forks one for each call. It has imported none of the user's code, so each call starts afresh.

A child reads requests from one pipe, as lines of JSON, and answers on another: the problem's declaration once it is
loaded, and then the result of each call. This process adds the child's exit status.
"""

import gc
import inspect
import json
import os
import select
import sys
from collections.abc import Callable, Iterator, Mapping
from importlib.machinery import ModuleSpec
from itertools import chain, takewhile
from pathlib import Path
from typing import Any
lazy import traceback

from evolve.calls.loading import load_program, read_program
from evolve.calls.messages import convert_metrics, declare_problem
from evolve.calls.supervisor import Supervisor
from evolve.core.problem import CallContext
from sim.support.errors import InputError, format_user_error
from sim.support.validation import require_known


def _takes_context(evaluate: Callable[..., Any]) -> bool:
    """A third parameter with a default is the user's own setting, unless it is named `context`."""
    try:
        parameters = inspect.signature(evaluate).parameters
    except ValueError:
        return False
    third = [*parameters.values()][2:3]
    is_required = any(
        parameter.default is parameter.empty and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        for parameter in third
    )
    return is_required or "context" in parameters


def _call_function(evaluate: Callable[..., Any], request: dict[str, Any]) -> dict[str, Any]:
    arguments = [request["rewards"], request["seed"]]
    keywords = {}
    if _takes_context(evaluate):
        context = CallContext(output_directory=Path(request["directory"]), worker_index=request["worker_index"])
        parameter = inspect.signature(evaluate).parameters.get("context")
        if parameter and parameter.kind != parameter.POSITIONAL_ONLY:
            keywords["context"] = context
        else:
            arguments.append(context)
    result = evaluate(*arguments, **keywords)
    if not isinstance(result, Mapping):
        raise InputError(f"evaluate must return a dict of metrics, such as {{'success': 0.9}}, not {result!r:.200}")
    return {"metrics": convert_metrics(result)}


def _describe_error(error: BaseException, file: str) -> dict[str, str]:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(("evolve.calls.", "sim.support.")):
        frames = frames.tb_next
    return {
        "error": format_user_error(error, file),
        "error_type": type(error).__name__,
        "traceback": "".join(traceback.format_exception(None, error, frames)),
    }


def _redirect_output(path: str) -> None:
    with open(path, "ab") as log:  # noqa: PTH123
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)


def _generate_responses(requests: Iterator[dict[str, Any]], attribute: str) -> Iterator[dict[str, Any]]:
    """Yield the problem's declaration once it is loaded, and then the result of each call."""
    if (first_request := next(requests, None)) is None:
        return
    _redirect_output(first_request["log"])
    layout, snapshot = read_program()
    # As for a script, the first root precedes the libraries. multiprocessing imports the module that `__spec__` names.
    first_roots = layout.roots if snapshot else layout.roots[:1]
    sys.path[:] = dict.fromkeys([*first_roots, *sys.path, *layout.roots, str(Path(__file__).parents[2])])
    sys.argv = [layout.path]
    main_module = sys.modules["__main__"]
    main_module.__spec__ = ModuleSpec("evolve.calls.descendant", None)
    try:
        evaluate = load_program(layout, snapshot, vars(main_module))
        declaration = {}
        if not snapshot:
            require_known("name:", [attribute], [name for name in vars(evaluate) if not name.startswith("__")])
            problem = getattr(evaluate, attribute)
            declaration = declare_problem(problem)
            evaluate = problem.evaluate
    except BaseException as error:
        yield _describe_error(error, layout.path)
        return
    yield {"declaration": declaration}

    file = getattr(getattr(evaluate, "__code__", None), "co_filename", layout.path)
    for request in takewhile(lambda request: "seed" in request, chain([first_request], requests)):
        try:
            _redirect_output(request["log"])
            response = _call_function(evaluate, request)
        except BaseException as error:  # `sys.exit` in the user's code too
            response = _describe_error(error, file)
        yield response
        if request["is_last"]:
            return


def serve_requests() -> None:
    """Return in each child, so that it exits as a script would."""
    request_descriptor, response_descriptor = map(int, sys.argv[1:3])
    for descriptor in (request_descriptor, response_descriptor):
        os.set_inheritable(descriptor, False)
    supervisor = Supervisor()
    gc.freeze()  # a child's last collection then skips what it has inherited
    with os.fdopen(request_descriptor) as requests, os.fdopen(response_descriptor, "w", buffering=1) as responses:
        while child_id := os.fork():
            exit_status = supervisor.wait_for_child(child_id)
            if supervisor.is_stopped or select.select([sys.stdin], [], [], 0)[0]:
                os._exit(0)
            print(json.dumps({"exit_status": exit_status}), file=responses)
        supervisor.detach_fork()
        for response in _generate_responses(map(json.loads, requests), attribute=sys.argv[3]):
            print(json.dumps(response), file=responses)
