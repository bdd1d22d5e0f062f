load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "headers",
    hdrs = glob(["include/tarn/*"]),
    includes = ["include"],
    visibility = [
        "//allocator:__subpackages__",
        "//preload/serve:__pkg__",
    ],
    deps = ["@cuda//:headers"],
)

cc_library(
    name = "interposer_header",
    hdrs = ["interposer_calls.h"],
    visibility = ["//preload/serve:__pkg__"],
    deps = [":headers"],
)

filegroup(
    name = "c_headers",
    srcs = glob(["include/tarn/*.h"]),
    visibility = ["//tests/api:__pkg__"],
)

# In a larger file, GCC stops inlining before it has the whole path of a hit.
HITS = [
    "adapter_calls.cc",
    "memory_calls.cc",
    "tensor_calls.cc",
]

cc_library(
    name = "api",
    srcs = HITS + joined(
        name = "api",
        srcs = glob(
            [
                "*.cc",
                "*.h",
            ],
            exclude = HITS,
        ),
    ),
    visibility = ["//allocator:__pkg__"],
    deps = [
        ":headers",
        "//allocator/driver",
        "//allocator/driver/cuda",
        "//allocator/live",
        "//allocator/pool",
        "//allocator/profile",
        "//allocator/profile/cuda",
        "@deps//:fmt",
    ],
    alwayslink = True,
)

exports_files(
    ["exports.lds"],
    visibility = ["//allocator:__pkg__"],
)
