load("@cuda//:config.bzl", "HAS_CUDNN")
load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "ops_test",
    size = "small",
    srcs = [
        "ops_test.cc",
        "refusal.h",
    ],
    deps = [
        "//allocator:tarn",
        "//ops/core",
        "//ops/dnn",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "ops_gpu_test",
    size = "small",
    srcs = [
        "ops_gpu_test.cc",
        "reference.cc",
        "reference.h",
        "refusal.h",
    ],
    tags = ["gpu"],
    deps = [
        "//allocator:tarn",
        "//ops/blas",
        "//ops/core",
        "//ops/dnn",
        "//ops/memory",
        "//tests/support:gpu",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "demo_report_test",
    size = "small",
    srcs = ["demo_report_test.cc"],
    deps = [
        "//tools/demo:report",
        "@deps//:gtest_main",
    ],
)

filegroup(
    name = "gpu_tests",
    testonly = True,
    srcs = [":ops_gpu_test"] if HAS_CUDNN else [],
    visibility = ["//tests:__pkg__"],
)
