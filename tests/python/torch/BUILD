load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/python:pytest.bzl", "pytest_test")

cc_binary(
    name = "stand_in/libbackend.so",
    testonly = True,
    srcs = ["stand_in/backend.c"],
    linkshared = True,
    tags = ["nosan"],
)

pytest_test(
    name = "host_test",
    size = "medium",
    srcs = [
        "install_test.py",
        "python_stack_test.py",
        "region_calls_test.py",
        "runner_test.py",
    ],
    data = glob(["stand_in/torch/**/*.py"]) + [
        "conftest.py",
        "stand_in/compiler",
        ":stand_in/libbackend.so",
    ],
)

pytest_test(
    name = "backend_test",
    size = "medium",
    srcs = [
        "graphs_test.py",
        "life_cycle_test.py",
        "memory_test.py",
        "neighbours_test.py",
        "scripts_test.py",
        "snapshots_test.py",
        "streams_test.py",
        "waits_test.py",
    ],
    data = glob(["programs/*.py"]) + ["conftest.py"],
    tags = ["gpu"],
)

# It has processes of its own, since regions last as long as they do.
pytest_test(
    name = "regions_test",
    size = "medium",
    srcs = ["regions_test.py"],
    data = [
        "conftest.py",
        "//examples:take_turns.py",
    ],
    tags = ["gpu"],
)

filegroup(
    name = "gpu_tests",
    testonly = True,
    srcs = [
        ":backend_test",
        ":regions_test",
    ],
    visibility = ["//tests/python:__pkg__"],
)
