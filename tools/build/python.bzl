"""python_test: runs a unittest file without rules_python, which Bazel would download."""

def python_test(name, src, data = [], size = "small"):
    """Runs the tests in `src`. They can import the Python files in `data` by workspace path."""
    native.sh_test(
        name = name,
        size = size,
        srcs = [Label("//tools/build:python.sh")],
        args = ["-m", "unittest", "$(rootpath %s)" % src],
        data = [src] + data,
        tags = ["nosan"],
    )
