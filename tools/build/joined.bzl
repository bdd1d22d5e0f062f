"""joined: compiles a target's sources as one file.

Most of a small file's time goes into its headers and the templates in them, and a joined target
pays for those once. Private names must therefore differ between the files of one target.
"""

def joined(name, srcs):
    """Returns the value for a target's `srcs`.

    Args:
      name: The target's name.
      srcs: Its .cc files, and any private headers.

    Returns:
      The concatenation of the .cc files, and the headers. Messages name the original lines.
    """
    sources = [src for src in srcs if src.endswith(".cc")]
    output = name + "_joined.cc"
    native.genrule(
        name = name + "_joined",
        srcs = sources,
        outs = [output],
        cmd = 'for file in $(SRCS); do echo "#line 1 \\"$$file\\""; cat "$$file"; done > $@',
        visibility = ["//visibility:private"],
    )
    return [output] + [src for src in srcs if src not in sources]
