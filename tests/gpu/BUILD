load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//tools/build:joined.bzl", "joined")

cc_test(
    name = "pool_gpu_test",
    size = "small",
    srcs = joined(
        name = "pool_gpu_test",
        srcs = [
            "busy_streams_test.cc",
            "capabilities_test.cc",
            "gpu_pool.h",
            "graphs_test.cc",
            "handover_test.cc",
            "overflow_test.cc",
            "pausing_test.cc",
            "scenarios_test.cc",
        ],
    ),
    data = [":overrun"],
    tags = ["gpu"],
    visibility = ["//tests:__pkg__"],
    deps = [
        "//allocator:tarn",
        "//tests/support:child",
        "//tests/support:gpu",
        "//tests/support/device:device_work",
        "@cuda//:cudart",
        "@deps//:gtest_main",
    ],
)

cc_binary(
    name = "overrun",
    testonly = True,
    srcs = ["overrun.cc"],
    deps = [
        "//allocator:tarn",
        "//tests/support/device:device_work",
        "@cuda//:cudart",
    ],
)

cc_binary(
    name = "libnvtx_listener.so",
    testonly = True,
    srcs = ["nvtx_listener.cc"],
    linkshared = True,
    deps = ["@cuda//:headers"],
)

# Half of its cases need no GPU.
cc_test(
    name = "process_test",
    size = "small",
    srcs = ["process_test.cc"],
    data = [
        ":libnvtx_listener.so",
        "//tests/driver:libidle_cuda.so",
    ],
    tags = ["gpu"],
    visibility = ["//tests:__pkg__"],
    deps = [
        "//allocator:tarn",
        "//tests/support:gpu",
        "@deps//:gtest_main",
    ],
)
