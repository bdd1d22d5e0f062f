"""cuda_library: compiles .cu files with nvcc and gives an ordinary cc_library."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@cuda//:config.bzl", "NVCC")
load("@rules_cc//cc:defs.bzl", "cc_library")

_MODE_FLAGS = {"dbg": ["-g", "-lineinfo"], "fastbuild": [], "opt": ["-O2", "-DNDEBUG"]}

# Machine code runs on its own major version, so five builds cover Turing to Blackwell, and the PTX
# covers what follows. Parsing is the slow part and is done once per `arch`, so four builds share
# one: below sm_120, kernels see __CUDA_ARCH__ == 750.
_GENCODE = [
    "-gencode=arch=compute_75,code=[sm_75,sm_80,sm_90,sm_100]",
    "-gencode=arch=compute_120,code=[sm_120,compute_120]",
]

def _gencode(ctx):
    """With `--define=cuda_arch=90`, there is only that GPU's machine code, and its PTX."""
    arch = ctx.var.get("cuda_arch")
    return ["-arch=sm_" + arch] if arch else _GENCODE

def _cuda_objects_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    cc = cc_common.merge_cc_infos(cc_infos = [d[CcInfo] for d in ctx.attr.deps]).compilation_context
    host_flags = ["-fPIC"] + ctx.fragments.cpp.copts + ctx.attr.host_copts
    objects = []
    for src in ctx.files.srcs:
        obj = ctx.actions.declare_file("_objs/%s/%s.pic.o" % (ctx.label.name, src.short_path))
        args = ctx.actions.args()
        args.add_all(["-c", src, "-o", obj, "-ccbin", toolchain.compiler_executable])
        args.add("-std=" + ctx.attr.std)
        args.add("--default-stream=" + ctx.attr.default_stream)
        args.add("--objdir-as-tempdir")  # Keeps the process id out of the object.
        args.add_all(_MODE_FLAGS[ctx.var["COMPILATION_MODE"]] + _gencode(ctx))
        args.add_all([f.replace(",", "\\,") for f in host_flags], before_each = "-Xcompiler")
        args.add_all(cc.defines, format_each = "-D%s")
        args.add_all(depset(transitive = [cc.quote_includes, cc.includes]), format_each = "-I%s")
        args.add_all(
            depset(transitive = [cc.system_includes, cc.external_includes]),
            before_each = "-isystem",
        )
        args.add_all(ctx.attr.copts)
        ctx.actions.run(
            executable = NVCC,
            arguments = [args],
            inputs = depset([src, ctx.file._version], transitive = [cc.headers, toolchain.all_files]),
            outputs = [obj],
            env = {"PATH": "/usr/bin:/bin"},
            mnemonic = "CudaCompile",
            progress_message = "Compiling " + src.short_path,
        )
        objects.append(obj)
    return [DefaultInfo(files = depset(objects))]

_cuda_objects = rule(
    implementation = _cuda_objects_impl,
    attrs = {
        "copts": attr.string_list(),
        "default_stream": attr.string(values = ["legacy", "per-thread"]),
        "deps": attr.label_list(providers = [CcInfo]),
        "host_copts": attr.string_list(),
        "srcs": attr.label_list(allow_files = [".cu"]),
        "std": attr.string(values = ["c++17", "c++20"]),
        "_version": attr.label(default = "@cuda//:version.txt", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)

def cuda_library(
        name,
        srcs,
        hdrs = [],
        deps = [],
        std = "c++20",
        default_stream = "legacy",
        copts = [],
        host_copts = [],
        **kwargs):
    """Like cc_library, for .cu sources. Links the CUDA runtime. No relocatable device code.

    Args:
      name: The cc_library to depend on.
      srcs: The .cu files.
      hdrs: Their headers.
      deps: C++ libraries.
      std: "c++17" or "c++20".
      default_stream: What stream 0 means in these files: "legacy" or "per-thread".
      copts: Flags for nvcc.
      host_copts: Flags for the host compiler.
      **kwargs: Passed to cc_library.
    """
    deps = deps + [Label("@cuda//:cudart")]
    internal = {key: kwargs[key] for key in ["tags", "target_compatible_with", "testonly"] if key in kwargs}
    internal["visibility"] = ["//visibility:private"]
    preprocessor = {key: kwargs[key] for key in ["defines", "includes"] if key in kwargs}
    cc_library(name = name + "_hdrs", hdrs = hdrs, deps = deps, **(internal | preprocessor))
    _cuda_objects(
        name = name + "_objs",
        srcs = srcs,
        deps = [name + "_hdrs"],
        std = std,
        default_stream = default_stream,
        copts = copts + ["-D" + define for define in kwargs.get("local_defines", [])],
        host_copts = host_copts,
        **internal
    )
    cc_library(name = name, srcs = [name + "_objs"], hdrs = hdrs, deps = deps, **kwargs)
