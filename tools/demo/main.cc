// tarn-ops: the commands of `tarn` that need cuBLAS and cuDNN.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>

#include "tools/demo/demo.h"

namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("The commands of `tarn` that need cuBLAS and cuDNN.", "tarn-ops");
  app.require_subcommand(1);
  app.add_subcommand("demo", "Run a regression and a convolution on five allocators, and compare.");
  try {
    app.parse(argc, argv);
    return tarn::demo::RunDemo() ? 0 : kFailed;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tarn demo: %s\n", error.what());
    return kFailed;
  }
}
