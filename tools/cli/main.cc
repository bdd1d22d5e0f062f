// The `tarn` command's flags.
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <functional>
#include <new>
#include <string>
#include <vector>

#include "allocator/base/size_text.h"
#include "allocator/pool/options.h"
#include "tools/cli/demo_command.h"
#include "tools/cli/exit_status.h"
#include "tools/cli/python_command.h"
#include "tools/cli/replay_command.h"
#include "tools/cli/report_command.h"
#include "tools/cli/run_command.h"
#include "tools/cli/shipped_files.h"
#include "tools/cli/top_command.h"

namespace tarn::cli {
namespace {

constexpr const char* kVersion = "tarn 0.1.0";

constexpr const char* kPythonHelp = R"(Python programs run with Tarn as PyTorch's CUDA allocator:
tarn [FLAG...] SCRIPT [ARGUMENT...]
tarn [FLAG...] -m MODULE [ARGUMENT...]
tarn [FLAG...] -c CODE [ARGUMENT...]
The flags are those of tarn run: --profile FILE, --kernels and --defer-free.

`python -m tarn` is the same command. Options for Tarn go in TARN_OPTIONS.
Under torchrun: torchrun [OPTION...] -m tarn SCRIPT)";

// The simulated device remembers each piece of unfinished work.
constexpr int kMaxLag = 1'000'000;

CLI::Option* AddSize(CLI::App& command, const std::string& flag, const std::string& help,
                     Result<Bytes> (*read)(std::string_view),
                     const std::function<void(Bytes)>& store) {
  const auto parse = [=](const std::string& text) {
    const Result<Bytes> size = read(text);
    if (!size.ok()) throw CLI::ValidationError(flag, std::string(size.status().message()));
    store(*size);
  };
  return command.add_option_function<std::string>(flag, parse, help)->type_name("SIZE");
}

// `names` are in the order of the enumeration's values. The default is what `choice` holds.
template <typename Enum>
void AddChoice(CLI::App& command, const std::string& flag, const std::string& help,
               const std::vector<std::string>& names, Enum& choice) {
  const auto store = [&choice, names](const std::string& name) {
    choice = static_cast<Enum>(std::ranges::find(names, name) - names.begin());
  };
  command.add_option_function<std::string>(flag, store, help)
      ->transform(CLI::IsMember(names, CLI::ignore_case))
      ->option_text(
          fmt::format("{} [{}]", fmt::join(names, "|"), names.at(static_cast<size_t>(choice))));
}

CLI::App* WithRunFlags(CLI::App& command, RunFlags& flags) {
  command
      .add_option_function<std::string>(
          "--profile", [&flags](const std::string& file) { flags.profile = file; },
          "Record a profile for tarn report")
      ->type_name("FILE");
  command.add_flag("--kernels", flags.kernels, "Add every kernel, copy and wait to the profile");
  command.add_flag("--defer-free", flags.defer_free,
                   "Do not wait for the device in cudaFree and cudaFreeHost");
  return &command;
}

CLI::App* AddRun(CLI::App& app, RunFlags& flags) {
  CLI::App& command = *app.add_subcommand("run", "Run an unmodified CUDA program on Tarn");
  command.footer(
      "The program follows the options: tarn run [OPTIONS] -- PROGRAM [ARGUMENT...]\n"
      "TARN_OPTIONS applies. The exit status is the program's.");
  return WithRunFlags(command, flags);
}

CLI::App* AddReplay(CLI::App& app, ReplayFlags& flags) {
  CLI::App& command = *app.add_subcommand("replay", "Replay an allocation log through the pool");
  command.footer(
      "TARN_OPTIONS applies. Exit status: 0; 1 if an allocation failed; 2 for bad input.");
  command.add_option("FILE", flags.file, "An RMM log, plain or compressed; - for standard input")
      ->required()
      ->type_name("");
  AddChoice(command, "--device", "The simulated device, or the first GPU", {"sim", "gpu"},
            flags.device.kind);
  AddSize(
      command, "--limit", "The most that the pool may reserve, such as 20GiB or 50%",
      [](std::string_view text) { return ParseDeviceSize(text); },
      [&flags](Bytes size) { flags.limit = size; });
  AddChoice(command, "--format", "The form of the report", {"text", "json"}, flags.format);

  const CLI::Option* capacity =
      AddSize(command, "--capacity", "The simulated device's memory", ParseSize,
              [&flags](Bytes size) { flags.device.capacity = size; })
          ->default_str(FormatSize(flags.device.capacity));
  const CLI::Option* lag =
      command.add_option("--lag", flags.device.lag, "How late simulated work finishes")
          ->check(CLI::Range(0, kMaxLag).description(""))
          ->type_name("EVENTS")
          ->capture_default_str();
  command.callback([&flags, capacity, lag] {
    if (flags.device.kind == replay::DeviceKind::kGpu && capacity->count() + lag->count() > 0) {
      throw CLI::ValidationError("--capacity and --lag are for --device sim");
    }
  });
  return &command;
}

// The flags that `report` and `diff` share.
void AddTableFlags(CLI::App& command, const std::vector<std::string>& groupings,
                   ReportFlags& flags) {
  AddChoice(command, "--format", "The form of the tables", {"text", "csv", "tsv", "json"},
            flags.format);
  AddChoice(command, "--by", "How to list ops", groupings, flags.by);
  command.add_option("--table", flags.table, "Only this table; for csv and tsv, ops by default")
      ->type_name("NAME");
  command.add_option("--rows", flags.rows, "The most rows of a text table; 0 for all")
      ->capture_default_str();
  command.add_option("--warmup", flags.warmup, "Leave out this many steps");
  command.add_option("--steps", flags.steps, "Only these steps, counted from 0, such as 10-19")
      ->type_name("RANGE");
  command.add_option("-o,--output", flags.output, "Write the tables here")->type_name("OUT");
}

CLI::App* AddReport(CLI::App& app, ReportFlags& flags) {
  CLI::App& command = *app.add_subcommand("report", "Show where a profile's time and memory went");
  command.add_option("FILE", flags.files, "Profiles from TARN_OPTIONS=profile=FILE, one a rank")
      ->required()
      ->type_name("");
  AddTableFlags(command, {"kind", "name", "order"}, flags);
  command.add_option("--html", flags.html, "Write an offline page with plots")->type_name("OUT");
  command.add_option("--perfetto", flags.perfetto, "Write a timeline for Perfetto or Chrome")
      ->type_name("OUT");
  CLI::Option* rmm =
      command.add_option("--rmm", flags.rmm, "Write a log for tarn replay")->type_name("OUT");
  command.add_option("--device", flags.device, "The GPU of that log, if there are several")
      ->needs(rmm);
  return &command;
}

CLI::App* AddDiff(CLI::App& app, ReportFlags& flags) {
  CLI::App& command = *app.add_subcommand("diff", "Show what got slower or bigger");
  command.add_option("FILE", flags.files, "The profiles before and after")
      ->required()
      ->expected(2)
      ->type_name("");
  AddTableFlags(command, {"kind", "name"}, flags);
  return &command;
}

CLI::App* AddTop(CLI::App& app, TopFlags& flags) {
  CLI::App& command = *app.add_subcommand("top", "Show who holds GPU memory now");
  command.footer("It lists your own processes that use Tarn. On a terminal, Ctrl-C ends it.");
  AddChoice(command, "--by", "What has a row", {"process", "pool", "stream", "tag"}, flags.by);
  AddChoice(command, "--format", "The form of the table; only text is redrawn",
            {"text", "json", "prometheus"}, flags.format);
  command.add_option("--rows", flags.rows, "The most rows of text for each GPU; 0 for all")
      ->capture_default_str();
  command.add_flag("--once", flags.once, "Print once, even on a terminal");
  return &command;
}

// All its flags, --help too, belong to tarn-ops.
CLI::App* AddOpsCommand(CLI::App& app, const std::string& name, const std::string& help) {
  CLI::App* command = app.add_subcommand(name, help);
  command->prefix_command()->set_help_flag();
  return command;
}

ExitStatus Main(int argc, char** argv) {
  CLI::App app("Tarn, a caching allocator for GPU memory", "tarn");
  app.set_version_flag("--version", kVersion);
  app.require_subcommand(0, 1);
  const CLI::App* demo = AddOpsCommand(
      app, "demo", "Compare allocators on cuBLAS and cuDNN work; without a GPU, replay a trace");
  const CLI::App* train = AddOpsCommand(app, "train", "Train a model with Tarn's operators");
  const CLI::App* infer = AddOpsCommand(app, "infer", "Run a model with Tarn's operators");
  RunFlags run_flags;
  const CLI::App* run = AddRun(app, run_flags);
  // It is for the Python package, which takes the same flags, so help leaves it out.
  const CLI::App* run_options =
      WithRunFlags(*app.add_subcommand("run-options")->group(""), run_flags);
  ReplayFlags replay_flags;
  const CLI::App* replay = AddReplay(app, replay_flags);
  ReportFlags report_flags;
  const CLI::App* report = AddReport(app, report_flags);
  const CLI::App* diff = AddDiff(app, report_flags);
  TopFlags top_flags;
  const CLI::App* top = AddTop(app, top_flags);
  // The Python package parses these.
  const std::array in_python = {
      app.add_subcommand("convert", "Turn a PyTorch memory snapshot into a trace for tarn replay"),
      app.add_subcommand("build", "Compile the PyTorch backend now, and print where it is cached")};
  app.footer(kPythonHelp);

  const ShippedFiles files(argv[0]);
  // `bazel run` starts a program in its runfiles, and says here where the user is.
  if (const char* directory = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::filesystem::current_path(directory);
  }
  if (argc > 1) {
    const CLI::App* const named = app.get_subcommand_no_throw(argv[1]);
    if ((named == nullptr || std::ranges::count(in_python, named) != 0) && IsForPython(argv[1])) {
      return RunInPython({argv + 1, argv + argc});
    }
    if (named == nullptr && argv[1][0] != '-') {
      return Fail(fmt::format(
          "{} is neither a command nor a file that can be read; see tarn --help", argv[1]));
    }
  }
  try {
    app.parse(SplitOffProgram(argc, argv, run_flags), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitStatus::kSuccess : ExitStatus::kCannotRun;
  }

  if (demo->parsed()) return RunDemo(files, demo->remaining());
  if (train->parsed()) return RunOps(files, "train", train->remaining());
  if (infer->parsed()) return RunOps(files, "infer", infer->remaining());
  if (run->parsed()) return RunProgram(files, run_flags);
  if (run_options->parsed()) return PrintOptions(run_flags);
  if (replay->parsed()) return RunReplay(replay_flags);
  if (report->parsed()) return RunReport(report_flags);
  if (diff->parsed()) return RunDiff(report_flags);
  if (top->parsed()) return RunTop(top_flags);
  return Fail("a command is required\n" + app.help());
}

// For the exception that is being handled. It allocates nothing.
ExitStatus FailByException() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return Fail(
        "out of host memory: this input, with these flags and TARN_OPTIONS, needs more RAM than "
        "the machine or its limits (ulimit -v) allow");
  } catch (const std::exception& error) {
    return Fail(error.what());
  }
}

// An exception in a destructor, or on the profile's writing thread, never reaches main.
[[noreturn]] void Terminate() {
  if (std::current_exception() == nullptr) std::abort();
  std::_Exit(static_cast<int>(FailByException()));
}

}  // namespace
}  // namespace tarn::cli

int main(int argc, char** argv) {
  std::set_terminate(tarn::cli::Terminate);
  try {
    return static_cast<int>(tarn::cli::Main(argc, argv));
  } catch (const std::exception&) {
    return static_cast<int>(tarn::cli::FailByException());
  }
}
