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
        "//allocator/order:__pkg__",
        "//allocator/pages:__pkg__",
        "//allocator/policy:__pkg__",
        "//allocator/pool:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//allocator/base"],
)
