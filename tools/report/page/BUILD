load("@rules_cc//cc:defs.bzl", "cc_library")

ASSETS = {
    "kLibrary": ["//third_party/chartjs:chart.min.js"],
    "kScripts": [
        "time_axis.js",
        "timeline.js",
        "plots.js",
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
    srcs = [
        "assets.h",
        "page.cc",
        "plot_data.cc",
        "plot_data.h",
        ":embed",
    ],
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
