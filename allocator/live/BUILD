load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "live",
    srcs = joined(
        name = "live",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//allocator/api:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//allocator/base",
        "//allocator/driver",
        "//allocator/live/files",
        "//allocator/pool",
        "//allocator/profile",
        "@deps//:fmt",
    ],
)
