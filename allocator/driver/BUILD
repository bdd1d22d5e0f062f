load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "driver",
    hdrs = [
        "driver.h",
        "retry_once.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = ["//allocator/base"],
)

cc_library(
    name = "pass_on",
    hdrs = ["pass_on.h"],
    visibility = ["//allocator:__subpackages__"],
    deps = ["//allocator/base"],
)
