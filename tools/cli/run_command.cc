#include "tools/cli/run_command.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <string_view>

#include "allocator/pool/options.h"
#include "preload/launch/environment.h"
#include "preload/launch/summary.h"
#include "preload/launch/supervisor.h"

namespace tarn::cli {
namespace {

constexpr const char* kPreloadLibrary = "preload/libtarn_preload.so";

// As a shell reports them.
constexpr ExitStatus kNotExecutable{126};
constexpr ExitStatus kNotFound{127};
constexpr int kKilledBySignal = 128;

// The path is absolute, since the program may change directory.
Result<std::string> ProfileOption(const std::string& file) {
  const auto refuse = [&](std::string_view why) {
    return Status(Code::kInvalidValue, fmt::format("cannot write the profile '{}': {}", file, why));
  };
  if (file.empty()) return refuse("its name is empty");
  const std::filesystem::path path = std::filesystem::absolute(file);
  if (path.native().find_first_of(",;") != std::string::npos) {
    return refuse("its full path has a comma or a semicolon, which TARN_OPTIONS cannot hold");
  }
  std::error_code ignored;
  if (is_directory(path, ignored)) return refuse("it is a folder");
  // A folder with %h or %r in its name is known only to each process.
  const std::filesystem::path target = exists(path, ignored) ? path : path.parent_path();
  if (target.native().find('%') == std::string::npos && access(target.c_str(), W_OK) != 0) {
    return refuse(std::strerror(errno));
  }
  return "profile=" + path.native();
}

// Adds the flags to TARN_OPTIONS, where they override what it has.
Result<Options> ExportOptions(const RunFlags& flags) {
  const char* const inherited = std::getenv("TARN_OPTIONS");
  std::string text = inherited != nullptr ? inherited : "";
  const auto add = [&](std::string_view option) {
    text.append(text.empty() ? "" : ",").append(option);
  };
  if (flags.profile) {
    TARN_TRY(option, ProfileOption(*flags.profile));
    add(*option);
  }
  if (flags.kernels) add("kernels=on");
  if (flags.defer_free) add("free=defer");
  Result<Options> options = ParseOptions(text);
  if (!options.ok()) {
    return Status(Code::kInvalidValue, fmt::format("TARN_OPTIONS: {}", options.status().message()));
  }
  if (flags.kernels && options->profile.file.empty()) {
    return Status(Code::kInvalidValue, "--kernels adds to a profile, so it needs --profile FILE");
  }
  if (!text.empty()) setenv("TARN_OPTIONS", text.c_str(), 1);
  return options;
}

}  // namespace

int SplitOffProgram(int argc, char** argv, RunFlags& flags) {
  flags.arguments = {argv, static_cast<size_t>(argc)};
  flags.program = argc;
  if (argc < 2 || std::string_view(argv[1]) != "run") return argc;
  for (int own = 2; own < argc; ++own) {
    const std::string_view word = argv[own];
    if (word == "--" ||
        !(word.starts_with('-') || std::string_view(argv[own - 1]) == "--profile")) {
      flags.program = word == "--" ? own + 1 : own;
      return own;
    }
  }
  return argc;
}

ExitStatus PrintOptions(const RunFlags& flags) {
  const Result<Options> options = ExportOptions(flags);
  if (!options.ok()) return Fail(options.status().message());
  if (const char* const text = std::getenv("TARN_OPTIONS")) std::cout << text;
  return ExitStatus::kSuccess;
}

ExitStatus RunProgram(const ShippedFiles& files, const RunFlags& flags) {
  if (flags.program == flags.arguments.size()) {
    return Fail("a program is required: tarn run [OPTIONS] -- PROGRAM [ARGUMENT...]");
  }
  const Result<Options> options = ExportOptions(flags);
  if (!options.ok()) return Fail(options.status().message());
  const std::optional<std::string> library = files.Find(kPreloadLibrary);
  if (!library) return Fail("libtarn_preload.so, which comes with this command, is missing");
  preload::PreloadInChildren(*library);
  const preload::Counters& counters = preload::ShareCountersWithChildren();

  const preload::Ending ending = preload::Supervise(flags.arguments, flags.program);
  if (ending.start_error != 0) {
    return Fail(fmt::format("cannot run '{}': {}", flags.arguments[flags.program],
                            std::strerror(ending.start_error)),
                ending.start_error == ENOENT ? kNotFound : kNotExecutable);
  }
  const bool deferred = options->free == FreePolicy::kDefer;
  std::cerr << preload::Summarize(
      counters, deferred ? preload::Frees::kDeferred : preload::Frees::kWaiting, ending);
  if (flags.profile && counters.processes == 0) std::cerr << "tarn: no profile was written\n";
  if (ending.signal == 0) return ExitStatus{ending.exit_status};
  preload::DieOf(ending.signal);
  return ExitStatus{kKilledBySignal + ending.signal};
}

}  // namespace tarn::cli
