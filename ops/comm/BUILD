load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:cuda.bzl", "cuda_library")
load("//tools/build:joined.bzl", "joined")

cuda_library(
    name = "kernels",
    srcs = ["kernels.cu"],
    hdrs = ["kernels.h"],
    deps = [
        "//ops:headers",
        "//ops/kernels:elements",
    ],
)

cc_library(
    name = "comm",
    srcs = joined(
        name = "comm",
        srcs = glob(
            [
                "*.cc",
                "*.h",
            ],
            exclude = ["kernels.h"],
        ),
    ),
    visibility = ["//ops:users"],
    deps = [
        ":kernels",
        "//allocator/base",
        "//ops:headers",
        "//ops/comm/ranks",
        "//ops/core",
        "@cuda//:cudart",
        "@cuda//:nccl",
        "@deps//:fmt",
    ],
    alwayslink = True,
)
