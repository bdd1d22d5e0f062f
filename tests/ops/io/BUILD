load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "io_test",
    size = "small",
    srcs = ["io_test.cc"],
    data = ["python.safetensors"],
    tags = ["one_thread"],
    deps = [
        "//ops/io",
        "//tests/ops:refusal",
        "@deps//:gtest_main",
        "@deps//:zlib",
    ],
)
