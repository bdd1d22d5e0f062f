load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "blas",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//ops:users"],
    deps = [
        "//allocator:tarn",
        "//ops/core",
        "@cuda//:cublas",
        "@deps//:fmt",
    ],
)
