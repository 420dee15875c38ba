"""The files of a user's project that one Python file imports, found without executing it."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sim.support.files import read_text
from sim.support.importing import ImportLayout

OWN_PACKAGES = ("evolve", "sim", "fitness")
OWN_DIRECTORIES = tuple(Path(__file__).resolve().parents[2] / name for name in OWN_PACKAGES)


def parse_nodes(text: str) -> list[ast.AST]:
    """Return every node of the module's syntax tree, or none if `text` is invalid, which executing it reports."""
    try:
        return list(ast.walk(ast.parse(text)))
    except SyntaxError, ValueError:
        return []


def _list_imported_names(text: str, package_name: str) -> list[str]:
    """Return the absolute name of each module that `text` may import, with those of their packages."""
    names = set()
    for node in parse_nodes(text):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            parent = package_name.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, [parent, node.module]))
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    return sorted({name.rsplit(".", count)[0] for name in names for count in range(name.count(".") + 1)} - {""})


def find_import_layout(path: Path) -> ImportLayout:
    """Treat the file as `python FILE.py` does or, if it imports from a package that holds it, as `python -m` does."""
    text = read_text(path)
    path = path.resolve()
    root = path.parent
    parts = [path.stem.replace(".", "_")]
    while (root / "__init__.py").is_file() and root != root.parent:
        parts.insert(0, root.name)
        root = root.parent
    if len(parts) == 1 or parts[0] not in _list_imported_names(text, ".".join(parts[:-1])):
        root = path.parent
        parts = parts[-1:]
    if parts[0] in (*OWN_PACKAGES, *sys.stdlib_module_names, "__main__"):
        root = path.parent
        parts = [f"user_{parts[-1]}"]
    return ImportLayout(str(path), ".".join(parts), tuple(dict.fromkeys([str(root), str(Path.cwd())])))


def _find_module_file(name: str, roots: tuple[str, ...]) -> Path | None:
    if name.partition(".")[0] in ("sim", "evolve", ""):
        return None
    bases = (Path(root, *name.split(".")) for root in roots)
    candidates = (path for base in bases for path in (base / "__init__.py", base.with_name(f"{base.name}.py")))
    path = next(filter(Path.is_file, candidates), None)
    return None if path is None or any(map(path.is_relative_to, OWN_DIRECTORIES)) else path


@dataclass(frozen=True, kw_only=True)
class SourceModule:
    name: str
    path: str
    content: bytes
    digest: str  # the SHA-256 of its text and of the digests of the modules that it imports

    @property
    def text(self) -> str:
        return _decode_source(self.content)


def _decode_source(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def read_source_tree(layout: ImportLayout, includes_packages: bool = True) -> list[SourceModule]:
    """Return the project's modules that the file imports, directly or not, and then the file itself."""
    modules: dict[Path, SourceModule] = {}
    started_paths = set()

    def read_imports(text: str, package_name: str) -> Iterator[SourceModule]:
        for name in _list_imported_names(text, package_name):
            path = _find_module_file(name, layout.roots)
            if path is None or not (includes_packages or path.parent == Path(layout.path).parent):
                continue
            if path not in started_paths:
                read_module(name, path)
            if path in modules:  # otherwise the import is circular
                yield modules[path]

    def read_module(name: str, path: Path) -> None:
        started_paths.add(path)
        content = path.read_bytes()
        text = _decode_source(content)
        package_name = name if path.stem == "__init__" else name.rpartition(".")[0]
        parts = [text, *(module.digest for module in read_imports(text, package_name))]
        digest = hashlib.sha256("".join(parts).encode()).hexdigest()
        modules[path] = SourceModule(name=name, path=str(path), content=content, digest=digest)

    read_module(layout.module_name, Path(layout.path))
    return list(modules.values())
