// A graph as lines to draw, and two of them side by side.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tautomer/graph.h"

namespace tautomer::internal {

// An input, a node or an output. A constant appears only as an argument.
struct ListedLine {
  // That of the first result.
  std::string name;
  // "input" and "output" for those.
  std::string op;
  std::string operands;
  std::string attributes;
  std::string type;
  // The earlier lines that it reads.
  std::vector<int> sources;
};

std::vector<ListedLine> ListLines(const Graph& graph);

enum class LineChange : uint8_t { kSame, kChanged, kRemoved, kAdded };

// A line of either listing, or of both. An absent one is -1.
struct ComparedRow {
  int before = -1;
  int after = -1;
  // A node that only reads other names is the same. One that moved has a row on either side.
  LineChange change = LineChange::kSame;
};

// Has every line of both listings once, each listing in its order. `renamed` is Report::sources.
std::vector<ComparedRow> CompareLines(const std::vector<ListedLine>& before,
                                      const std::vector<ListedLine>& after,
                                      const std::map<std::string, std::string>& renamed);

}  // namespace tautomer::internal
