load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "heap",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//allocator/pool:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//allocator/base"],
)
