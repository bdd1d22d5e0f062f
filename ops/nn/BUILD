load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "nn",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//ops:users"],
    deps = [
        "//ops",
        "//ops/core",
        "@deps//:fmt",
    ],
)
