load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "order",
    srcs = joined(
        name = "order",
        srcs = glob(["**/*.cc"]),
    ),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//allocator/pages:__pkg__",
        "//allocator/pool:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//allocator/base",
        "//allocator/driver",
        "//allocator/heap",
        "//allocator/policy",
        "//allocator/profile",
    ],
)
