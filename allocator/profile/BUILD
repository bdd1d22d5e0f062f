load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "profile",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//allocator/api:__pkg__",
        "//allocator/pool:__pkg__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//allocator/base",
        "//allocator/driver",
    ],
)
