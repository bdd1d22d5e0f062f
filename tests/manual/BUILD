load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests/python:pytest.bzl", "pytest_test")
load("//tools/build:cuda.bzl", "cuda_library")

filegroup(
    name = "pages",
    srcs = [
        "//:CHANGELOG.md",
        "//:README.md",
        "//docs:pages",
    ],
)

pytest_test(
    name = "samples_test",
    size = "medium",
    srcs = ["samples_test.py"],
    data = [
        "conftest.py",
        "pages.py",
        "reader.py",
        "train.py",
        ":pages",
        "//bench/traces",
        "//examples:take_turns.py",
        "//examples/installed:allocate",
        "//tests/preload/stand_in:libcuda.so.1",
        "//tests/python:convert/snapshot.pickle",
        "//tools:tarn",
    ],
    tags = ["gpu"],
    visibility = ["//tests:__pkg__"],
)

pytest_test(
    name = "references_test",
    srcs = ["references_test.py"],
    data = [
        "pages.py",
        ":pages",
    ],
    # It looks for files that it cannot declare, so its result is never cached.
    tags = ["external"],
)

[
    genrule(
        name = source.replace(".", "_"),
        srcs = [":pages"],
        outs = [source],
        cmd = "awk -v ops=%d -f $(location samples.awk) $(SRCS) >$@" % ops,
        tools = ["samples.awk"],
    )
    for ops, source in enumerate([
        "samples.cu",
        "ops_samples.cc",
    ])
]

# Building these two is the test. A sample need not use what it declares.
cuda_library(
    name = "samples",
    testonly = True,
    srcs = ["samples.cu"],
    hdrs = ["reader.cuh"],
    host_copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
        "-Wno-unused",
    ],
    std = "c++17",
    deps = ["//allocator:tarn"],
)

cc_library(
    name = "ops_samples",
    testonly = True,
    srcs = [
        "ops_samples.cc",
        "reader_ops.h",
    ],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
        "-Wno-unused",
    ],
    deps = [
        "//ops:headers",
        "//ops/nn",
    ],
)
