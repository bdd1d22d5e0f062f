load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "nn",
    srcs = joined(
        name = "nn",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//ops:users"],
    deps = [
        "//ops",
        "//ops/core",
        "@deps//:fmt",
    ],
)
