load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/build:python.bzl", "python_test")

cc_test(
    name = "trace_test",
    size = "small",
    srcs = ["trace_test.cc"],
    tags = ["one_thread"],
    deps = [
        "//tools/trace",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "replay_gpu_test",
    size = "small",
    srcs = ["replay_gpu_test.cc"],
    data = ["//bench/traces:serving_4_streams.csv.xz"],
    tags = ["gpu"],
    visibility = ["//tests:__pkg__"],
    deps = [
        "//tests/support:gpu",
        "//tools/replay",
        "//tools/replay:report",
        "@deps//:gtest_main",
    ],
)

python_test(
    name = "cli_test",
    src = "cli_test.py",
    data = ["//tools:tarn"],
)
