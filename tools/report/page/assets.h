// The files that go into every page.
#ifndef TARN_TOOLS_REPORT_PAGE_ASSETS_H_
#define TARN_TOOLS_REPORT_PAGE_ASSETS_H_

namespace tarn::report {

extern const char kLibrary[];
extern const char kScripts[];
extern const char kStyle[];
extern const char kTemplate[];  // A format string.

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_PAGE_ASSETS_H_
