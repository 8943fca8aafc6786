"""A key's rules for imports, as src/core/policy/imports/rules.ts encodes them. The first rule that matches decides."""

MAX_NAMES_SHOWN = 40
MAX_REMEMBERED_MODULES = 4096


def matches(pattern: str, module: str) -> bool:
    """Only the star is special. This does without `fnmatch`, whose import would slow every start."""
    if "*" not in pattern:
        return module == pattern
    first, *middle, last = pattern.split("*")
    if not module.startswith(first):
        return False
    rest = module[len(first) :]
    for part in middle:
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return rest.endswith(last)


class Rules:
    def __init__(self, encoded: str) -> None:
        self._rules = [(word[0] == "-", word[1:]) for word in encoded.split()]
        self._denials: "dict[str, str | None]" = {}

    def find_denial(self, module: str) -> "str | None":
        """Returns the pattern that denies the top-level module, or None if it is allowed."""
        if module in self._denials:
            return self._denials[module]
        verdicts = (pattern if is_denial else None for is_denial, pattern in self._rules if matches(pattern, module))
        denial = next(verdicts, None)
        if len(self._denials) < MAX_REMEMBERED_MODULES:
            self._denials[module] = denial
        return denial

    def describe_denial(self, module: str, pattern: str) -> str:
        advice = self._describe_allowed() if pattern == "*" else "Do without it."
        return f'imports "{module}", which is denied by this key\'s rule "{pattern}". Retrying will not help. {advice}'

    def _describe_allowed(self) -> str:
        names = sorted(pattern for is_denial, pattern in self._rules if not is_denial)
        shown = ", ".join(["your own files", *names[:MAX_NAMES_SHOWN]])
        return f"Import only: {shown}{' and more' if len(names) > MAX_NAMES_SHOWN else ''}."
