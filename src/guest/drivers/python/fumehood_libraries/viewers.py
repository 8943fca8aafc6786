"""Replaces each library's way of opening a window or a browser with one that gives the caller the figure.

A figure comes as a PNG image wherever the library can draw one, because that is the form that a model can see.
"""

import contextlib
import functools
import io
import itertools
import json
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from . import output

if TYPE_CHECKING:
    from PIL.Image import Image

# These limits keep a cell that only converts a folder of photographs, or plays a video, from flooding its caller.
MAX_PASSING_IMAGES = 20
MAX_SAVED_IMAGE_SIZE = (1600, 1600)
# A page holds all of a figure's data, and a larger one could push the whole result over the worker's limit.
MAX_HTML_CHARS = 4_000_000
ESCAPE_KEY = 27

# The kernel resets this count before each cell.
passing_images_shown = 0


def show_image(image: "Image") -> None:
    png = io.BytesIO()
    is_supported = image.mode in ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")
    (image if is_supported else image.convert("RGB")).save(png, format="PNG")
    output.show({"text/plain": f"<Image of {image.width}x{image.height}>", "image/png": png.getvalue()})


def may_show_passing_image() -> bool:
    global passing_images_shown
    passing_images_shown += 1
    return passing_images_shown <= MAX_PASSING_IMAGES


def show_saved_image(image: "Image") -> None:
    if not may_show_passing_image():
        return
    # The file is saved by now, so an image whose mode can't be scaled must not fail the cell.
    with contextlib.suppress(ValueError, OSError):
        preview = image.copy()
        preview.thumbnail(MAX_SAVED_IMAGE_SIZE)
        show_image(preview)


def adapt_pillow(pillow: ModuleType) -> None:
    save = pillow.Image.save

    @functools.wraps(save)
    def save_and_show(self: "Image", fp: object, *arguments: object, **options: object) -> None:
        save(self, fp, *arguments, **options)
        # matplotlib saves through Pillow, and the kernel shows its figures by itself.
        is_from_matplotlib = sys._getframe(1).f_globals.get("__name__", "").startswith("matplotlib.")
        if output.publish and isinstance(fp, (str, os.PathLike)) and not is_from_matplotlib:
            show_saved_image(self)

    pillow.Image.save = save_and_show
    pillow.Image.show = lambda self, title=None: show_image(self)


def adapt_opencv(cv2: ModuleType) -> None:
    def imshow(winname: str, mat: object) -> None:
        if not may_show_passing_image():
            return
        # A window shows floating-point values from 0 to 1.
        pixels = cv2.convertScaleAbs(mat, alpha=255) if mat.dtype.kind == "f" else mat
        output.show({"text/plain": f"<Image {winname}>", "image/png": cv2.imencode(".png", pixels)[1].tobytes()})

    cv2.imshow = imshow
    # A short wait between frames sees no key. An endless one gets the keys that programs quit on.
    quit_keys = itertools.cycle((ord("q"), ESCAPE_KEY))
    cv2.waitKey = lambda delay=0: -1 if delay > 0 else next(quit_keys)
    for name in ("namedWindow", "moveWindow", "resizeWindow", "destroyWindow", "destroyAllWindows"):
        setattr(cv2, name, lambda *arguments, **options: None)


def adapt_plotly(renderers: ModuleType) -> None:
    def show(fig: object, renderer: object = None, validate: bool = True, **options: object) -> None:
        import plotly.io

        bundle: output.Bundle = {
            "text/plain": "<Plotly figure>",
            "text/html": plotly.io.to_html(fig, include_plotlyjs="cdn", validate=validate),
            "application/vnd.plotly.v1+json": json.loads(plotly.io.to_json(fig, validate=validate)),
        }
        size = {name: options.get(name) for name in ("width", "height", "scale")}
        try:
            bundle["image/png"] = plotly.io.to_image(fig, format="png", validate=validate, **size)
        except (ValueError, RuntimeError) as error:
            # A map, for example, needs outlines from the network.
            print(f"Fumehood: The figure comes only as HTML, because drawing it failed: {error}", file=sys.stderr)
        if "image/png" in bundle and len(bundle["text/html"]) > MAX_HTML_CHARS:
            del bundle["text/html"]
        output.show(bundle)

    renderers.show = show
    # With any default renderer, a figure that is a cell's last value calls `show`.
    renderers.renderers.default = "json"
    renderers.renderers.render_on_display = True


def adapt_altair(altair: ModuleType) -> None:
    def render(spec: "dict[str, object]", **_: object) -> output.Bundle:
        import vl_convert

        return {
            "text/plain": "<Altair chart>",
            "image/png": vl_convert.vegalite_to_png(spec),
            "application/vnd.vegalite.v5+json": spec,
        }

    from importlib.util import find_spec

    if find_spec("vl_convert"):
        altair.renderers.register("fumehood", render)
        altair.renderers.enable("fumehood")
        altair.TopLevelMixin.show = lambda self: output.show(render(self.to_dict()))


def adapt_bokeh(showing: ModuleType) -> None:
    """Bokeh can draw an image only with a browser, so its figures come as HTML."""

    def show(obj: object, *_: object, **__: object) -> None:
        from bokeh.embed import file_html
        from bokeh.io import save
        from bokeh.io.state import curstate

        if curstate().file:
            save(obj)
        output.show({"text/plain": "<Bokeh figure>", "text/html": file_html(obj, "cdn")})

    showing.show = show


def adapt_graphviz(graphviz: ModuleType) -> None:
    def render(graph: object, *_: object, **__: object) -> output.Bundle:
        return {"image/png": graph.pipe(format="png"), "image/svg+xml": graph.pipe(format="svg", encoding="utf-8")}

    def view(graph: object, *_: object, **__: object) -> None:
        output.show({"text/plain": "<Graphviz graph>", **render(graph)})

    graphviz.jupyter_integration.JupyterIntegration._repr_mimebundle_ = render
    graphviz.rendering.Render._view = view
