load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "pages",
    srcs = joined(
        name = "pages",
        srcs = glob(["**/*.cc"]),
    ),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//allocator/pool:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//allocator/base",
        "//allocator/driver",
        "//allocator/heap",
        "//allocator/order",
        "//allocator/policy",
        "@deps//:fmt",
    ],
)
