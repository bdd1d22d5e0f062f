"""Runs a script, a module or a line of code as `python` would."""

import builtins
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from pathlib import Path
from types import ModuleType


def _new_main() -> ModuleType:
    """The program stays `__main__` after its last line, for its threads and exit handlers.

    That rules out the public functions of `runpy`, which put the former module back.
    """
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    if "__mp_main__" in sys.modules:  # The name by which multiprocessing's children know it.
        sys.modules["__mp_main__"] = main
    return main


def _run_as_main(module: str, *, set_argv: bool) -> None:
    _new_main()
    runpy._run_module_as_main(module, set_argv)  # type: ignore[attr-defined]


def _look_first_in(folder: str) -> bool:
    """Replaces the folder that Python added for Tarn itself. False if it adds none."""
    if sys.flags.isolated or getattr(sys.flags, "safe_path", False):
        return False
    sys.path[0] = folder
    return True


def run_code(code: str, arguments: list[str]) -> None:
    sys.argv = ["-c", *arguments]
    _look_first_in("")
    exec(compile(code, "<string>", "exec", dont_inherit=True), vars(_new_main()))


def run_module(module: str, arguments: list[str]) -> None:
    sys.argv = ["-m", *arguments]
    _look_first_in(str(Path.cwd()))
    _run_as_main(module, set_argv=True)


def run_script(script: str, arguments: list[str]) -> None:
    """`script` is a source or compiled file, or a folder or zip file with a `__main__.py`."""
    sys.argv = [script, *arguments]
    path = Path(script).absolute()
    if pkgutil.get_importer(str(path)) is not None:
        if not _look_first_in(str(path)):
            sys.path.insert(0, str(path))
        _run_as_main("__main__", set_argv=False)
        return
    _look_first_in(str(path.resolve().parent))
    main = _new_main()
    main.__file__ = str(path)
    if path.suffix == ".pyc":
        main.__loader__ = compiled = SourcelessFileLoader("__main__", str(path))
        compiled.exec_module(main)
    else:
        main.__loader__ = SourceFileLoader("__main__", str(path))
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(main))
