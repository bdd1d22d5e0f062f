#include "holders.h"

#include <algorithm>
#include <functional>
#include <iomanip>
#include <map>
#include <sstream>
#include <vector>

namespace tarn::pytorch {
namespace {

constexpr size_t kSitesShown = 6;

struct Holding {
  const Site* site = nullptr;
  size_t bytes = 0;
  size_t blocks = 0;
};

std::ostream& operator<<(std::ostream& text, const Holding& holding) {
  return text << "\n  " << std::setw(10) << c10::CachingAllocator::format_size(holding.bytes)
              << " in " << holding.blocks << (holding.blocks == 1 ? " block: " : " blocks: ");
}

}  // namespace

std::string DescribeHolders(std::span<const Block> live) {
  if (live.empty()) return {};
  std::map<const Site*, Holding> by_site;
  for (const Block& block : live) {
    Holding& holding = by_site[block.site];
    holding = {block.site, holding.bytes + block.size(), holding.blocks + 1};
  }
  std::vector<Holding> holdings;
  holdings.reserve(by_site.size());
  for (const auto& [site, holding] : by_site) holdings.push_back(holding);
  std::ranges::sort(holdings, std::greater(), &Holding::bytes);

  std::ostringstream text;
  text << "\nLive tensors, by Python line:";
  Holding rest;
  for (size_t rank = 0; rank < holdings.size(); ++rank) {
    const Holding& holding = holdings[rank];
    if (rank >= kSitesShown) {
      rest = {nullptr, rest.bytes + holding.bytes, rest.blocks + holding.blocks};
      continue;
    }
    text << holding;
    if (holding.site == nullptr) {
      text << "small tensors, from any line";
      continue;
    }
    text << (holding.site->empty() ? "the backward pass, or another C++ thread" : "");
    const char* lead = "";
    for (const PythonFrame& frame : *holding.site) {
      text << lead << frame.file << ':' << frame.line << " in " << frame.function;
      lead = "\n               from ";
    }
  }
  if (rest.blocks != 0) text << rest << holdings.size() - kSitesShown << " more";
  return text.str();
}

}  // namespace tarn::pytorch
