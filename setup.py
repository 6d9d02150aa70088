"""Copies the recipe into the wheel, under tieng/recipe/. The rest of packaging is in pyproject.toml."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

RECIPE_FOLDERS = ("recipes", "conf", "lang", "local")


class BuildWithRecipe(build_py):
    def run(self) -> None:
        if self.editable_mode:
            return
        package = Path(self.build_lib, "tieng")
        # Files deleted since an earlier build must not be shipped.
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        for name in RECIPE_FOLDERS:
            shutil.copytree(name, package / "recipe" / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy("run.sh", package / "recipe")


setup(cmdclass={"build_py": BuildWithRecipe})
