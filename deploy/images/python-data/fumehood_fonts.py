"""Hands matplotlib the font list that was made with the image, just before it would scan the fonts itself.

matplotlib ignores a cache folder that it can't write, so the list has to be copied to the one that it uses.
"""

import os
import sys

PREPARED = "/opt/matplotlib"


class FontListSeeder:
    """An import finder that finds nothing. It is here only to see the import coming."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        # This image has no system fonts. If a template on top of it added some, the list is out of date.
        if name != "matplotlib.font_manager" or os.path.isdir("/usr/share/fonts"):
            return
        import shutil
        import tempfile

        import matplotlib

        cache = matplotlib.get_cachedir()
        for file in set(os.listdir(PREPARED)) - set(os.listdir(cache)):
            # By a rename, so that another process never reads half of it.
            with tempfile.TemporaryDirectory(dir=cache) as staging:
                os.rename(shutil.copy(f"{PREPARED}/{file}", staging), f"{cache}/{file}")


sys.meta_path.insert(0, FontListSeeder)
