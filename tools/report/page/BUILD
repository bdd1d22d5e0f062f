load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

ASSETS = {
    "kLibrary": ["//third_party/chartjs:chart.min.js"],
    "kScripts": [
        "parts.js",
        "time_axis.js",
        "timeline.js",
        "roofline.js",
        "memory_model.js",
        "memory_plot.js",
        "flame_graph.js",
        "memory_panel.js",
        "page.js",
    ],
    "kStyle": ["page.css"],
    "kTemplate": ["page.html"],
}

# Defines what assets.h declares, as raw string literals.
genrule(
    name = "embed",
    srcs = [file for files in ASSETS.values() for file in files],
    outs = ["assets.cc"],
    cmd = "{ echo '#include \"tools/report/page/assets.h\"'; %s } > $@" % " ".join([
        "printf 'const char tarn::report::%s[] = R\"asset('; cat %s; echo ')asset\";';" %
        (
            name,
            " ".join(["$(location %s)" % file for file in files]),
        )
        for name, files in ASSETS.items()
    ]),
)

cc_library(
    name = "page",
    srcs = [":embed"] + joined(
        name = "page",
        srcs = glob(
            [
                "*.cc",
                "*.h",
            ],
            exclude = ["page.h"],
        ),
    ),
    hdrs = ["page.h"],
    visibility = [
        "//tests/report:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//tools/report/analysis",
        "//tools/report/document",
        "//tools/report/table",
        "@deps//:fmt",
    ],
)
