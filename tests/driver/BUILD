load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tools/build:joined.bzl", "joined")

# The tests that both drivers pass. Each test program links in its own MakeRig.
cc_library(
    name = "contract",
    testonly = True,
    srcs = joined(
        name = "contract",
        srcs = [
            "capture_contract.cc",
            "context_contract.cc",
            "contract.cc",
            "host_buffer_contract.cc",
            "page_contract.cc",
        ],
    ),
    hdrs = ["contract.h"],
    linkstatic = True,
    deps = [
        "//allocator/base",
        "//allocator/driver",
        "//tests/support:child",
        "//tests/support:printers",
        "@deps//:gtest",
    ],
    alwayslink = True,
)

cc_test(
    name = "sim_driver_test",
    size = "small",
    srcs = ["sim_driver_test.cc"],
    deps = [
        ":contract",
        "//allocator/driver/sim",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "cuda_driver_test",
    size = "small",
    srcs = ["cuda_driver_test.cc"],
    tags = ["gpu"],
    visibility = ["//tests:__pkg__"],
    deps = [
        ":contract",
        "//allocator/driver/cuda",
        "//tests/support:gpu",
        "//tests/support/device:device_work",
        "@cuda//:cudart",
        "@deps//:gtest_main",
    ],
)

cc_binary(
    name = "libfake_cuda.so",
    testonly = True,
    srcs = ["fake_cuda.cc"],
    linkshared = True,
)

cc_test(
    name = "cuda_loading_test",
    size = "small",
    srcs = joined(
        name = "cuda_loading_test",
        srcs = [
            "cuda_loading_test.cc",
            "host_room_test.cc",
        ],
    ),
    data = [":libfake_cuda.so"],
    tags = ["one_thread"],
    deps = [
        "//allocator/driver/cuda",
        "//tests/support:printers",
        "@deps//:gtest_main",
    ],
)

cc_binary(
    name = "libidle_cuda.so",
    testonly = True,
    srcs = ["idle_cuda.cc"],
    # Once it is loaded, this name makes it the answer to every request for the driver.
    linkopts = ["-Wl,-soname,libcuda.so.1"],
    linkshared = True,
    visibility = ["//tests/gpu:__pkg__"],
)
