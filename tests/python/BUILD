load(":pytest.bzl", "pytest_test")

exports_files(
    [
        "conftest.py",
        "convert/snapshot.pickle",
        "pytest.sh",
    ],
    visibility = ["//tests:__subpackages__"],
)

pytest_test(
    name = "core_test",
    srcs = ["core_test.py"],
)

pytest_test(
    name = "tensor_calls_test",
    srcs = ["tensor_calls_test.py"],
    data = ["//tests/preload/stand_in:libcuda.so.1"],
)

pytest_test(
    name = "command_test",
    srcs = ["command_test.py"],
    data = ["convert/snapshot.pickle"],
)

pytest_test(
    name = "convert_test",
    srcs = [
        "convert/convert_test.py",
        "convert/profile_test.py",
    ],
    data = ["convert/snapshot.pickle"],
)

pytest_test(
    name = "cupy_test",
    size = "medium",
    srcs = ["cupy/programs_test.py"],
    data = glob(
        ["cupy/*.py"],
        exclude = ["cupy/*_test.py"],
    ) + ["//tests/preload/stand_in:libcuda.so.1"],
    tags = ["gpu"],
    visibility = ["//tests/package:__pkg__"],
)

pytest_test(
    name = "libraries_test",
    size = "medium",
    srcs = ["libraries/programs_test.py"],
    data = glob(
        ["libraries/*.py"],
        exclude = ["libraries/*_test.py"],
    ) + ["//tests/preload/stand_in:libcuda.so.1"],
    tags = ["gpu"],
)

pytest_test(
    name = "examples_test",
    srcs = ["examples_test.py"],
    data = ["//examples:adapters"],
    tags = ["gpu"],
)

filegroup(
    name = "gpu_tests",
    testonly = True,
    srcs = [
        ":cupy_test",
        ":examples_test",
        ":libraries_test",
        "//tests/python/torch:gpu_tests",
    ],
    visibility = ["//tests:__pkg__"],
)
