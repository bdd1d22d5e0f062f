// Cells as people read them.
#ifndef TARN_TOOLS_REPORT_TABLE_CELL_TEXT_H_
#define TARN_TOOLS_REPORT_TABLE_CELL_TEXT_H_

#include <string>
#include <string_view>
#include <vector>

#include "tools/report/table/table.h"

namespace tarn::report {

// Valid UTF-8 on one line that cannot act on a terminal: anything else is spelt as \n or \x1b.
std::string Printable(std::string_view text);

// Printable. Of an absolute path it keeps the file's name and its folder's.
std::string BriefFrame(std::string_view frame);

// Such as "1.50 ms", "2.00 GiB" or "12.5%". Printable, and "-" if unknown.
std::string CellText(const Cell& cell, Unit unit);

// `table` with printable text in every cell. It keeps the first `max_rows` rows and the columns
// that have a heading and an unusual cell, and its title says if rows were left out.
Table ForPeople(const Table& table, size_t max_rows);

// A sentence for each reason why tables of `document` are empty, which names those tables.
std::vector<std::string> WhyEmpty(const Document& document);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_TABLE_CELL_TEXT_H_
