# Prints the manual's C and C++ samples as one source file: with `-v ops=1` those that use the
# operators, and otherwise the rest. Each page has a namespace. A sample that defines no function
# becomes the body of one.

function flush(page) {
  page = FILENAME
  gsub(/^.*\/|[^a-zA-Z]/, "", page)
  code = code "namespace " page " {\n"
  if (!defines) code = code "void Line" first "() {\n"
  code = code "#line " first " \"" FILENAME "\"\n" body
  if (!defines) code = code "}\n"
  code = code "}\n"
}

inside && /^ *```$/ {
  inside = 0
  if ((FILENAME ~ /(operators|ranks|training)\.md$/) == ops) {
    includes = includes own
    flush()
  }
}

inside {
  if (/^#include/) {
    own = own $0 "\n"
    $0 = ""
  }
  if (/^[A-Za-z_].* [A-Za-z_]+\(.*\) \{$/ && !/^(for|if|while|switch) /) defines = 1
  body = body $0 "\n"
}

/^ *```(c|cpp|c\+\+)$/ && previous !~ /^<!-- not run: / {
  inside = 1
  first = FNR + 1
  body = own = defines = ""
}

{ previous = $0 }

END {
  if (code == "") exit 1
  printf "%s#include \"tests/manual/%s\"\n%s", includes, ops ? "reader_ops.h" : "reader.cuh", code
}
