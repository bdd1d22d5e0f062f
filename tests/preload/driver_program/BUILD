load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tools/build:joined.bzl", "joined")

package(
    default_testonly = True,
    default_visibility = ["//tests/preload:__pkg__"],
)

cc_library(
    name = "scenarios",
    srcs = joined(
        name = "scenarios",
        srcs = [
            "block_scenarios.cc",
            "capture_scenarios.cc",
            "main.cc",
            "process_scenarios.cc",
        ],
    ),
    hdrs = [
        "cuda_calls.h",
        "scenario.h",
    ],
    copts = ["-O0"],
    linkopts = ["-ldl"],
    deps = ["@cuda//:headers"],
)

# It has no path to the stand-in, so on a GPU machine it gets NVIDIA's driver.
cc_binary(
    name = "linked",
    srcs = ["linked.cc"],
    additional_linker_inputs = ["//tests/preload/stand_in:libcuda.so.1"],
    linkopts = ["$(location //tests/preload/stand_in:libcuda.so.1)"],
    deps = [":scenarios"],
)

cc_binary(
    name = "loaded",
    srcs = ["loaded.cc"],
    deps = [":scenarios"],
)
