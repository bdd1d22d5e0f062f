// The forms that tables are written in.
#ifndef TARN_TOOLS_REPORT_TABLE_FORMS_H_
#define TARN_TOOLS_REPORT_TABLE_FORMS_H_

#include <cstddef>
#include <ostream>
#include <string>
#include <string_view>

#include "tools/report/table/table.h"

namespace tarn::report {

// For text that does not go to a terminal.
inline constexpr size_t kDefaultTextWidth = 100;

// The answers, the warnings, each table that has rows, and why the others have none. No line is
// wider than `width`, or than 40 if that is more: long names are cut, and columns that do not fit
// follow below.
void WriteText(const Document& document, size_t max_rows, std::ostream& out,
               size_t width = kDefaultTextWidth);

// A header of keys, then the rows. No text becomes a formula in a spreadsheet.
void WriteSeparated(const Table& table, char separator, std::ostream& out);

// An object with "warnings", "answers" and, under each table's key, an array of objects.
void WriteJson(const Document& document, std::ostream& out);

// An array of objects with "fault", "headline" and "details".
std::string AnswersJson(const Document& document);

// A quoted string that may also stand inside an HTML script element. Invalid UTF-8 becomes U+FFFD.
std::string JsonString(std::string_view text);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_TABLE_FORMS_H_
