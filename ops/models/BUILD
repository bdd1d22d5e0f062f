load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "models",
    srcs = joined(
        name = "models",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//ops:users"],
    deps = [
        "//ops:headers",
        "//ops/nn",
    ],
)
