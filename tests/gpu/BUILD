load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "pool_gpu_test",
    size = "small",
    srcs = [
        "busy_streams_test.cc",
        "gpu_pool.h",
        "scenarios_test.cc",
    ],
    tags = ["gpu"],
    visibility = ["//tests:__pkg__"],
    deps = [
        "//allocator:tarn",
        "//tests/support:gpu",
        "//tests/support/device:device_work",
        "@cuda//:cudart",
        "@deps//:gtest_main",
    ],
)
