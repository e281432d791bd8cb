"""Look names and signatures up in a wheel's source, with nothing installed or imported."""

import ast
import zipfile
from functools import cache
from inspect import Parameter, Signature


class Wheel:
    """Each lookup raises `LookupError` for a name that the source lacks."""

    def __init__(self, path):
        self._files = zipfile.ZipFile(path)
        self._paths = {
            name.removesuffix(".py").removesuffix("/__init__").replace("/", "."): name
            for name in self._files.namelist()
            if name.endswith(".py")
        }
        self._tree = cache(lambda module: ast.parse(self.text(module)))

    def text(self, module):
        return self._files.read(self._paths[module]).decode()

    def find(self, dotted):
        """The module that defines it, and the node there. Imports and base classes are followed."""
        if dotted in self._paths:
            return dotted, self._tree(dotted)
        if "." not in dotted:
            raise LookupError(dotted)
        owner, _, name = dotted.rpartition(".")
        if found := self._member(*self.find(owner), name):
            return found
        raise LookupError(dotted)

    def signature(self, dotted):
        """That of a function, of a method on its instance, or of a class's constructor."""
        module, node = self.find(dotted)
        if isinstance(node, ast.ClassDef):
            if not (found := self._member(module, node, "__init__")):
                fields = (each for each in node.body if isinstance(each, ast.AnnAssign))
                return Signature([_parameter(each.target.id, Parameter.KEYWORD_ONLY, each.value) for each in fields])
            node = found[1]
        arguments = node.args
        ordered = [*arguments.posonlyargs, *arguments.args]
        defaults = [None] * (len(ordered) - len(arguments.defaults)) + arguments.defaults
        groups = [
            (Parameter.POSITIONAL_OR_KEYWORD, zip(ordered, defaults, strict=True)),
            (Parameter.VAR_POSITIONAL, [(arguments.vararg, None)]),
            (Parameter.KEYWORD_ONLY, zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)),
            (Parameter.VAR_KEYWORD, [(arguments.kwarg, None)]),
        ]
        found = (_parameter(each.arg, kind, default) for kind, pairs in groups for each, default in pairs if each)
        return Signature([each for each in found if each.name not in ("self", "cls")])

    def _member(self, module, owner, name):
        for node in _statements(owner):
            if isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    if (alias.asname or alias.name) == name:
                        return self.find(f"{self._imported(module, node)}.{alias.name}")
            elif name in _defined_by(node):
                return module, node
        if not isinstance(owner, ast.ClassDef):
            return None
        for node in ast.walk(owner):
            if isinstance(getattr(node, "ctx", None), ast.Store) and ast.unparse(node) == f"self.{name}":
                return module, node
        for base in owner.bases:
            try:
                return self.find(f"{module}.{ast.unparse(base)}.{name}")
            except LookupError:
                continue
        return None

    def _imported(self, module, node):
        if not node.level:
            return node.module
        package = self._paths[module].split("/")[: -node.level]
        return ".".join([*package, *filter(None, [node.module])])


def _statements(node):
    """Those of its own scope, also under `if`, `try` and `with`."""
    for child in ast.iter_child_nodes(node):
        yield child
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _statements(child)


def _defined_by(node):
    if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return [ast.unparse(target) for target in targets]


def _parameter(name, kind, default):
    return Parameter(name, kind, default=None if default else Parameter.empty)
