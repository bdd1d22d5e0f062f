load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "cuda",
    srcs = joined(
        name = "cuda",
        srcs = [
            "calling.h",
            "cuda_captures.cc",
            "cuda_contexts.cc",
            "cuda_driver.cc",
            "cuda_host_buffers.cc",
            "cuda_library.cc",
            "cuda_library.h",
            "cuda_sharing.cc",
            "host_room.cc",
            "thread_state.h",
        ],
    ),
    hdrs = [
        "cuda_driver.h",
        "host_room.h",
    ],
    linkopts = ["-ldl"],
    linkstatic = True,  # Or Bazel would also build a file named libcuda.so.
    visibility = ["//:__subpackages__"],
    deps = [
        "//allocator/base",
        "//allocator/driver",
        "//allocator/driver:pass_on",
        "@cuda//:headers",
    ],
)
