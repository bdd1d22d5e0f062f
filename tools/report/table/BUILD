load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "table",
    srcs = joined(
        name = "table",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//tests/report:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//allocator/base",
        "@deps//:fmt",
        "@deps//:json",
    ],
)
