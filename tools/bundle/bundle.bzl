"""bundle: a runnable target that copies programs and their data into a folder."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

_TestsInfo = provider("How Bazel would start each test.", fields = ["commands"])

def _tests_aspect_impl(target, ctx):
    attr = ctx.rule.attr
    if ctx.rule.kind == "filegroup":
        commands = [c for src in attr.srcs if _TestsInfo in src for c in src[_TestsInfo].commands]
    elif ctx.rule.kind.endswith("_test"):
        commands = [struct(
            path = target[DefaultInfo].files_to_run.executable.short_path,
            args = [ctx.expand_location(arg, attr.data) for arg in attr.args],
            env = target[RunEnvironmentInfo].environment if RunEnvironmentInfo in target else {},
        )]
    else:
        commands = []
    return [_TestsInfo(commands = commands)]

_tests_aspect = aspect(implementation = _tests_aspect_impl, attr_aspects = ["srcs"])

def _bundle_impl(ctx):
    contents = depset(transitive = [
        files
        for target in ctx.attr.srcs + ctx.attr.tests
        for files in [target[DefaultInfo].files, target[DefaultInfo].default_runfiles.files]
    ])
    plan = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(plan, json.encode(struct(
        # Files of other repositories are linked in or found as shared libraries.
        files = [f.short_path for f in contents.to_list() if not f.short_path.startswith("../")],
        scripts = [f.short_path for f in ctx.files._scripts],
        strip = find_cpp_toolchain(ctx).strip_executable,
        tests = [c for target in ctx.attr.tests for c in target[_TestsInfo].commands],
    )))

    launcher = ctx.actions.declare_file(ctx.label.name)
    command = [ctx.file._python.short_path, ctx.file._writer.short_path, plan.short_path]
    ctx.actions.write(launcher, '#!/bin/sh\nexec %s "$@"\n' % " ".join(command), is_executable = True)
    tools = [ctx.file._python, ctx.file._writer, plan] + ctx.files._scripts
    return [DefaultInfo(executable = launcher, runfiles = ctx.runfiles(tools, contents))]

bundle = rule(
    implementation = _bundle_impl,
    attrs = {
        "srcs": attr.label_list(allow_files = True, doc = "Programs, libraries and data."),
        "tests": attr.label_list(
            aspects = [_tests_aspect],
            doc = "What run_gpu_tests runs: tests, or filegroups of them.",
        ),
        "_python": attr.label(default = "//tools/build:python.sh", allow_single_file = True),
        "_scripts": attr.label_list(default = [":env.sh", ":run_gpu_tests"], allow_files = True),
        "_writer": attr.label(default = ":write_bundle.py", allow_single_file = True),
    },
    executable = True,
    toolchains = use_cpp_toolchain(),
)
