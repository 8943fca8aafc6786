"""Adapts Python's libraries to a machine with no screen, each at the moment when a program imports it.

Python runs this file at every start in the data image, and a kernel imports it in any image, so it imports nothing.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# Each value names a module of this package, and a function in it.
BEFORE_IMPORT = {"matplotlib.font_manager": ("font_list", "seed")}
# These functions are given the library's module.
AFTER_IMPORT = {
    "altair": ("viewers", "adapt_altair"),
    "bidi": ("text", "adapt_bidi"),
    "bidi.algorithm": ("text", "adapt_bidi"),
    "bokeh.io.showing": ("viewers", "adapt_bokeh"),
    "cv2": ("viewers", "adapt_opencv"),
    "graphviz": ("viewers", "adapt_graphviz"),
    "matplotlib._mathtext": ("text", "adapt_mathtext"),
    "matplotlib.backends.backend_agg": ("text", "adapt_backend"),
    "matplotlib.backends.backend_pdf": ("text", "adapt_backend"),
    "matplotlib.backends.backend_ps": ("text", "adapt_backend"),
    "matplotlib.backends.backend_svg": ("text", "adapt_backend"),
    "matplotlib.textpath": ("text", "adapt_text_paths"),
    "pandas": ("tables", "adapt_pandas"),
    "PIL.Image": ("viewers", "adapt_pillow"),
    "plotly.io._kaleido": ("chromium", "adapt_kaleido"),
    "plotly.io._renderers": ("viewers", "adapt_plotly"),
    "polars": ("tables", "adapt_polars"),
}


def run_hook(hook: "tuple[str, str]", *arguments: object) -> None:
    module, function = hook
    try:
        getattr(__import__(f"{__name__}.{module}", fromlist=[function]), function)(*arguments)
    except Exception as error:
        # A template may have any version of a library, and its import must not fail for the sake of a convenience.
        print(f"Fumehood: {module}.{function} does not work with this library's version: {error!r}", file=sys.stderr)


class ImportWatcher:
    """An import finder that finds nothing of its own. It is here only to run the hooks."""

    @classmethod
    def find_spec(cls, name: str, path: "Sequence[str] | None" = None, target: object = None) -> "ModuleSpec | None":
        if name in BEFORE_IMPORT:
            run_hook(BEFORE_IMPORT[name])
        if name not in AFTER_IMPORT:
            return None
        from importlib.machinery import SourceFileLoader

        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not cls)
        spec = next(filter(None, specs), None)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return spec
        loader = spec.loader

        def exec_module(module: "ModuleType") -> None:
            del loader.exec_module
            loader.exec_module(module)
            # A program's own file can have a library's name.
            if "-packages/" in loader.path:
                run_hook(AFTER_IMPORT[name], module)

        loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, ImportWatcher)
