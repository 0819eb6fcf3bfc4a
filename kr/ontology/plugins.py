"""A lab's own steps: Turtle blocks and Python functions that are installed, or named by the user.

Nothing in a study, an analysis or an export can lead here.
"""

import sys
from dataclasses import dataclass
from importlib import import_module, util
from pathlib import Path
from types import ModuleType

from kr import digest
from kr.errors import Refusal

ENTRY_POINT_GROUP = "kr.steps"


@dataclass(frozen=True)
class Plugin:
    """One Turtle file. An installed one lies in a package; a named one has its Python files beside it."""

    turtle: Path
    installed: bool

    @property
    def sources(self) -> dict[str, Path]:
        """Every file that may shape its steps' results, by a name that holds no path of this machine."""
        folder = self.turtle.parent
        paths = [self.turtle, *(folder.rglob("*.py") if self.installed else folder.glob("*.py"))]
        return {f"{self.turtle.stem}/{path.relative_to(folder).as_posix()}": path for path in sorted(paths)}

    def module(self, name: str) -> ModuleType:
        path = self.turtle.with_name(f"{name}.py")
        if self.installed or not path.is_file():
            return import_module(name)
        # Named by content, so that an edit in a running notebook is loaded, as the cache key assumes.
        unique = f"kr_plugin_{digest.of_sources(self.sources.values())[:16]}_{name}"
        if unique not in sys.modules:
            spec = util.spec_from_file_location(unique, path)
            assert spec is not None
            module = sys.modules[unique] = util.module_from_spec(spec)
            beside = set(self.sources.values())
            for stale in [
                key for key, each in sys.modules.items() if Path(getattr(each, "__file__", None) or "") in beside
            ]:
                if stale not in (unique, "__main__"):
                    del sys.modules[stale]
            sys.path.insert(0, str(path.parent))
            try:
                spec.loader.exec_module(module)  # type: ignore[union-attr]
            except BaseException:
                del sys.modules[unique]
                raise
            finally:
                sys.path.remove(str(path.parent))
        return sys.modules[unique]


def named(path: str | Path) -> Plugin:
    if not Path(path).is_file() or Path(path).suffix != ".ttl":
        raise Refusal("A plug-in is named by its Turtle file, and this is not one.", file=str(path))
    return Plugin(Path(path).resolve(), installed=False)


def installed() -> list[Plugin]:
    """The Turtle files of each package that declares an entry point in the group `kr.steps`."""
    from importlib.metadata import entry_points

    specs = (util.find_spec(entry.module) for entry in entry_points(group=ENTRY_POINT_GROUP))
    folders = sorted(Path(spec.origin).parent for spec in specs if spec and spec.origin)
    return [Plugin(path, installed=True) for folder in folders for path in sorted(folder.glob("*.ttl"))]
