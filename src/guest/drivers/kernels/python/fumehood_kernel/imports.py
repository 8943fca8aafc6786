"""Screens a cell by its key's rules for imports, so that a cell with a denied import runs none of its lines."""

import ast
import sys
import warnings
from collections.abc import Callable


def screen_cell(code: str, env: "dict[str, str]", to_python: "Callable[[str], str]") -> "dict[str, object] | None":
    """Puts the rules that came with the cell in force. Returns an error record if they deny one of its imports."""
    encoded_rules = env.get("FUMEHOOD_IMPORT_RULES", "")
    if not encoded_rules and "fumehood_imports" not in sys.modules:
        return None
    import fumehood_imports

    fumehood_imports.enforce(encoded_rules)
    for line, name in find_imports(code, to_python) if encoded_rules else ():
        reason = fumehood_imports.why_denied(name, is_certain=False)
        if reason:
            value = f"Line {line} {reason} Nothing was run."
            return {"type": "error", "name": "ImportError", "value": value, "traceback": f"ImportError: {value}"}
    return None


def find_imports(code: str, to_python: "Callable[[str], str]") -> "list[tuple[int, str]]":
    """Returns the line and the name of each absolute import, in order."""
    try:
        # The shell parses the cell again, and then reports its warnings and errors.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(to_python(code))
    except Exception:
        return []
    imports: "list[tuple[int, str]]" = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(node.lineno, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            imports.append((node.lineno, node.module))
    return sorted(imports)
