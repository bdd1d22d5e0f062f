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
        "names_test.py",
        "neighbours_test.py",
        "pinned_test.py",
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

pytest_test(
    name = "offload_test",
    size = "medium",
    srcs = [
        "offload/cuda_test.py",
        "offload/model_test.py",
    ],
    data = [
        "offload/model.py",
        "//tests/preload/stand_in:libcuda.so.1",
    ],
)

# These two each have their own processes, since an allocator and its options are set once.
pytest_test(
    name = "offload_cpu_test",
    size = "medium",
    srcs = ["offload/cpu_test.py"],
    data = [
        "offload/cases.py",
        "offload/host_device.py",
    ],
    tags = ["gpu"],
)

pytest_test(
    name = "offload_gpu_test",
    size = "medium",
    srcs = ["offload/gpu_test.py"],
    data = [
        "conftest.py",
        "offload/cases.py",
        "offload/too_large.py",
    ],
    tags = ["gpu"],
)

filegroup(
    name = "gpu_tests",
    testonly = True,
    srcs = [
        ":backend_test",
        ":offload_cpu_test",
        ":offload_gpu_test",
        ":regions_test",
    ],
    visibility = ["//tests/python:__pkg__"],
)
