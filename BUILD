load("//tools/bundle:bundle.bzl", "bundle")

exports_files(
    ["bazelw"],
    visibility = ["//tests/build:__pkg__"],
)

exports_files(
    [
        "CHANGELOG.md",
        "README.md",
        "pyproject.toml",
    ],
    visibility = ["//tests:__subpackages__"],
)

sh_binary(
    name = "install",
    srcs = ["//tools/package:install.sh"],
    args = ["$(rootpath //tools/package:tree)"],
    data = ["//tools/package:tree"],
)

bundle(
    name = "bundle",
    testonly = True,
    srcs = [
        "//allocator:bundled",
        "//bench:bundled",
        "//python:site",
        "//tools:bundled",
    ],
    tests = ["//tests:gpu_tests"],
)
