load("@cuda//:config.bzl", "HAS_NCCL")
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//visibility:public"])

# Who may use the private headers.
package_group(
    name = "users",
    packages = [
        "//bench/...",
        "//ops/...",
        "//tests/manual",
        "//tests/ops/...",
        "//tools/...",
    ],
)

filegroup(
    name = "public_headers",
    srcs = glob(["include/tarn/ops/*.hpp"]),
)

cc_library(
    name = "headers",
    hdrs = [":public_headers"],
    includes = ["include"],
    visibility = [":users"],
    deps = ["//allocator:tarn"],
)

# The operators, linked statically.
cc_library(
    name = "ops",
    deps = [
        ":headers",
        "//ops/arrays",
        "//ops/blas",
        "//ops/comm/ranks",
        "//ops/core",
        "//ops/dnn",
        "//ops/io",
    ] + (["//ops/comm"] if HAS_NCCL else []),
)

cc_binary(
    name = "libtarn_ops.so",
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,-soname,libtarn_ops.so",
        "-Wl,-rpath,$$ORIGIN",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    deps = [":ops"],
)
