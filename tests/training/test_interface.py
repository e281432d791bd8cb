"""The border between knowsvc and the trainer. import-linter holds which modules cross it, and these tests the names."""

import ast
import subprocess
import sys
from pathlib import Path

import trainer
from knowsvc import training


def nodes(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, kind)]


def test_the_trainer_uses_every_name_of_the_interface_and_no_other():
    root, offered = Path(training.__file__).parent, set()
    for path in (*root.glob("*.py"), *root.glob("*/__init__.py")):
        module = ".".join(("knowsvc.training", *path.relative_to(root).with_suffix("").parts)).removesuffix(".__init__")
        (names,) = (node.value for node in nodes(path, ast.Assign) if ast.unparse(node.targets[0]) == "__all__")
        offered |= {(module, name) for name in ast.literal_eval(names)}
    imports = [node for path in Path(trainer.__file__).parent.rglob("*.py") for node in nodes(path, ast.ImportFrom)]
    used = {(node.module, each.name) for node in imports for each in node.names if node.module.startswith("knowsvc.")}
    assert used == offered


def test_the_trainers_help_imports_nothing_heavy():
    heavy = {"torch", "numpy", "fastapi", "httpx", "scipy"}
    code = f"import sys, trainer.cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
