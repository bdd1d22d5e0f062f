load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/build:cuda.bzl", "cuda_library")

EXAMPLES = [
    "cccl_resource",
    "cub_allocator",
    "thrust_policy",
]

[
    (
        cuda_library(
            name = name + "_main",
            srcs = [name + ".cu"],
            std = "c++17",
            deps = ["//allocator:tarn"],
        ),
        cc_binary(
            name = name,
            deps = [name + "_main"],
        ),
    )
    for name in EXAMPLES
]

filegroup(
    name = "adapters",
    srcs = EXAMPLES,
    visibility = ["//tests/python:__pkg__"],
)

exports_files(
    ["take_turns.py"],
    visibility = ["//tests:__subpackages__"],
)
