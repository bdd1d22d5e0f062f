load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/build:joined.bzl", "joined")

cc_test(
    name = "core_test",
    size = "small",
    srcs = joined(
        name = "core_test",
        srcs = glob(["*.cc"]),
    ),
    tags = ["one_thread"],
    deps = [
        "//allocator/base",
        "//allocator/heap",
        "//allocator/policy",
        "//allocator/pool",
        "//tests/support:printers",
        "@deps//:gtest_main",
    ],
)
