load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "heap",
    srcs = joined(
        name = "heap",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//allocator/pool:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//allocator/base"],
)
