load("@cuda//:config.bzl", "HAS_CUDNN")
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tests/python:pytest.bzl", "pytest_test")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "refusal",
    testonly = True,
    hdrs = ["refusal.h"],
    visibility = [":__subpackages__"],
    deps = ["//allocator:tarn"],
)

cc_library(
    name = "reference",
    testonly = True,
    srcs = ["reference.cc"],
    hdrs = ["reference.h"],
    deps = ["//ops"],
)

cc_test(
    name = "ops_test",
    size = "small",
    srcs = joined(
        name = "ops_test",
        srcs = [
            "models_test.cc",
            "ops_test.cc",
            "training_rules_test.cc",
        ],
    ),
    tags = ["nosan"],
    deps = [
        ":reference",
        ":refusal",
        "//ops",
        "//ops/core",
        "//ops/models",
        "//ops/nn",
        "//tools/train:rules",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "ops_gpu_test",
    size = "medium",
    srcs = joined(
        name = "ops_gpu_test",
        srcs = [
            "agreement_test.cc",
            "context_test.cc",
            "on_gpu.h",
        ],
    ),
    tags = ["gpu"],
    deps = [
        ":reference",
        ":refusal",
        "//ops",
        "//ops/core",
        "//tests/support:gpu",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "demo_report_test",
    size = "small",
    srcs = ["demo_report_test.cc"],
    tags = ["one_thread"],
    deps = [
        "//tools/demo:report",
        "@deps//:gtest_main",
    ],
)

cc_binary(
    name = "probe",
    testonly = True,
    srcs = ["probe.cc"],
    deps = [
        "//ops",
        "//ops/models",
        "//ops/nn",
    ],
)

pytest_test(
    name = "programs_test",
    size = "large",
    srcs = [
        "commands_test.py",
        "pytorch_test.py",
    ],
    data = [
        "conftest.py",
        ":probe",
        "//examples/custom_kernel",
        "//tools:tarn",
        "//tools/demo:tarn-ops",
    ],
    tags = ["gpu"],
)

filegroup(
    name = "gpu_tests",
    testonly = True,
    srcs = [
        ":ops_gpu_test",
        ":programs_test",
    ] if HAS_CUDNN else [],
    visibility = ["//tests:__pkg__"],
)
