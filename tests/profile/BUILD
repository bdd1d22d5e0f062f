load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "recorded",
    testonly = True,
    hdrs = ["recorded.h"],
    visibility = ["//tests/live:__pkg__"],
    deps = [
        "//allocator/profile/format",
        "@deps//:gtest",
    ],
)

cc_test(
    name = "profiler_test",
    size = "small",
    srcs = joined(
        name = "profiler_test",
        srcs = [
            "memory_test.cc",
            "time_test.cc",
        ],
    ),
    deps = [
        ":recorded",
        "//allocator/driver/sim",
        "//allocator/pool",
        "//allocator/profile",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "profiler_gpu_test",
    size = "small",
    srcs = ["profiler_gpu_test.cc"],
    tags = ["gpu"],
    visibility = ["//tests:__pkg__"],
    deps = [
        ":recorded",
        "//allocator:tarn",
        "//tests/support:gpu",
        "//tests/support/device:device_work",
        "@cuda//:cudart",
        "@deps//:gtest_main",
    ],
)
