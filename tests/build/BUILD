load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/build:cuda.bzl", "cuda_library")
load("//tools/build:python.bzl", "python_test")
load("//tools/bundle:bundle.bzl", "bundle")

cuda_library(
    name = "cuda_options",
    testonly = True,
    srcs = ["cuda_options.cu"],
    default_stream = "per-thread",
    std = "c++17",
)

python_test(
    name = "bazelw_test",
    src = "bazelw_test.py",
    data = [
        "//:bazelw",
        "//tools/build:bazelw_files",
    ],
)

python_test(
    name = "results_test",
    src = "results_test.py",
    data = ["//tools/build:results.py"],
)

cc_test(
    name = "bundled_test",
    size = "small",
    srcs = ["bundled_test.cc"],
    data = ["cuda_options.cu"],
    env = {"DATA": "$(rootpath cuda_options.cu)"},
    tags = ["nosan"],
    deps = [
        "//tests/support:gpu",
        "@deps//:gtest_main",
    ],
)

bundle(
    name = "small_bundle",
    testonly = True,
    tests = [":bundled_test"],
)

python_test(
    name = "bundle_test",
    src = "bundle_test.py",
    data = [":small_bundle"],
)
