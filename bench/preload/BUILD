load("@cuda//:config.bzl", "NVCC")
load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/build:cuda.bzl", "cuda_library")

TOOLKIT = NVCC.removesuffix("/bin/nvcc")

PROGRAMS = [
    "fields",
    "temporaries",
]

[
    cuda_library(
        name = name + "_main",
        srcs = [name + ".cu"],
    )
    for name in PROGRAMS
]

# They have the static runtime, as nvcc links by default, so they take only the library's objects.
[
    cc_binary(
        name = name,
        srcs = [":%s_main_objs" % name],
        linkopts = [
            "-L%s/lib64" % TOOLKIT,
            "-L%s/targets/x86_64-linux/lib" % TOOLKIT,
            "-lcudart_static",
            "-ldl",
            "-lrt",
        ],
        visibility = ["//tests/preload:__pkg__"],
    )
    for name in PROGRAMS
]

sh_binary(
    name = "preload",
    srcs = ["//tools/build:python.sh"],
    args = ["$(rootpath compare.py)"],
    data = [
        "compare.py",
        ":temporaries",
        "//tools:tarn",
    ],
    visibility = ["//bench:__pkg__"],
)

sh_binary(
    name = "too_large",
    srcs = ["//tools/build:python.sh"],
    args = ["$(rootpath too_large.py)"],
    data = [
        "fields.py",
        "too_large.py",
        ":fields",
        "//tools:tarn",
    ],
    visibility = ["//bench:__pkg__"],
)
