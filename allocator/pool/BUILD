load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "pool",
    srcs = joined(
        name = "pool",
        srcs = glob(["**/*.cc"]),
    ),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//allocator/api:__pkg__",
        "//allocator/live:__pkg__",
        "//bench:__subpackages__",
        "//preload/serve:__pkg__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//allocator/base",
        "//allocator/driver",
        "//allocator/heap",
        "//allocator/order",
        "//allocator/pages",
        "//allocator/policy",
        "//allocator/profile",
        "@deps//:fmt",
    ],
)
