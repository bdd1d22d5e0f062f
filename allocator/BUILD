load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_binary(
    name = "libtarn.so",
    additional_linker_inputs = ["//allocator/api:exports.lds"],
    linkopts = [
        "-Wl,-soname,libtarn.so",
        "-Wl,--version-script=$(location //allocator/api:exports.lds)",
        # The blocks that it handed out outlive a dlclose.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    deps = ["//allocator/api"],
)

# What a program depends on: libtarn.so and its headers.
cc_library(
    name = "tarn",
    srcs = [":libtarn.so"],
    deps = ["//allocator/api:headers"],
)

filegroup(
    name = "bundled",
    srcs = [":libtarn.so"],
)
