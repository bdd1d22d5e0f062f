load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "profile",
    srcs = joined(
        name = "profile",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    visibility = [
        "//allocator/api:__pkg__",
        "//allocator/live:__pkg__",
        "//allocator/order:__pkg__",
        "//allocator/pool:__pkg__",
        "//allocator/profile:__subpackages__",
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//allocator/base",
        "//allocator/base/output",
        "//allocator/driver",
        "//allocator/profile/format",
        "@deps//:fmt",
    ],
)
