load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "policy",
    srcs = joined(
        name = "policy",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//allocator/order:__pkg__",
        "//allocator/pages:__pkg__",
        "//allocator/pool:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//allocator/base",
        "//allocator/heap",
    ],
)
