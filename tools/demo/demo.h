// The `demo` command.
#ifndef TARN_TOOLS_DEMO_DEMO_H_
#define TARN_TOOLS_DEMO_DEMO_H_

namespace tarn::demo {

// Runs on device 0 and prints the report. Returns whether every answer was right, and throws
// tarn::Error if it could not run.
[[nodiscard]] bool RunDemo();

}  // namespace tarn::demo

#endif  // TARN_TOOLS_DEMO_DEMO_H_
