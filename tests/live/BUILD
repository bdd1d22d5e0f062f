load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tests/python:pytest.bzl", "pytest_test")
load("//tools/build:joined.bzl", "joined")

cc_test(
    name = "live_test",
    size = "small",
    srcs = joined(
        name = "live_test",
        srcs = glob([
            "*.cc",
            "*.h",
        ]),
    ),
    deps = [
        "//allocator/driver/sim",
        "//allocator/live",
        "//allocator/live/files",
        "//allocator/pool",
        "//tests/profile:recorded",
        "//tests/support:printers",
        "@deps//:gtest_main",
    ],
)

pytest_test(
    name = "processes_test",
    size = "medium",
    srcs = glob(["*_test.py"]),
    data = [
        "conftest.py",
        "program.py",
        "//tests/preload/stand_in:libcuda.so.1",
    ],
)
