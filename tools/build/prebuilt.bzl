"""Helpers for repository rules that wrap libraries already on the machine."""

BUILD_HEADER = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])
"""

def find_file(rctx, directories, name):
    """Returns the path of `name` in the first directory that has it, or None."""
    paths = [rctx.path(directory + "/" + name) for directory in directories]
    found = [path for path in paths if path.exists]
    return found[0] if found else None

def shared_linkopts(path):
    """Returns the flags that link the shared library at `path` where it lies."""

    # An absolute rpath, not cc_import: cuDNN finds its sub-libraries through $ORIGIN.
    return [str(path), "-Wl,-rpath,%s" % path.dirname]

def cc_library_text(name, **attrs):
    """Returns a cc_library call for a BUILD file. A string attribute is taken as Starlark code."""
    return "cc_library(name = %r, %s)\n" % (name, ", ".join(["%s = %s" % a for a in attrs.items()]))
