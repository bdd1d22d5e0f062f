load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "core",
    srcs = joined(
        name = "core",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//ops:users"],
    deps = [
        "//allocator:tarn",
        "@cuda//:cublas",
        "@cuda//:cudart",
        "@cuda//:cudnn",
        "@deps//:fmt",
    ],
)
