// The tables that store a relation's rows, and cutting them into page ranges.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "connectors/postgres/pin.h"
#include "core/split.h"

namespace towline::postgres {

// A table, a partition or an inheritance child, as it was when pinned.
struct Leaf {
  Oid oid = 0;
  std::string label;
  std::string json_name;  // SCHEMA.NAME, each as EXPLAIN spells it.
  std::string from;       // The leaf, or the parent where only that may be read. Empty where that would not prune.
  std::string condition;  // Picks the leaf out of the parent.
  bool foreign = false;
  bool paged = false;  // The server can scan a range of its pages.
  int64_t pages = 0;
  int64_t bytes = 0;          // With the long values that are stored apart.
  double rows_per_page = -1;  // From statistics, where they are recent enough.
};

Result<std::vector<Leaf>> FindLeaves(const Pin& pin);

// A condition on the parent that leaves out any partition attached since.
std::string BelongsTo(const std::vector<Leaf>& leaves);

// One leaf that stands for them all: a range of it is that range of each.
Leaf AllThroughParent(const Pin& pin, const std::vector<Leaf>& leaves);

// Leaves end to end, as one line of pages. A split is a stretch of it, so many small leaves share a split and a large
// one has many.
class PageLine {
 public:
  PageLine() = default;
  explicit PageLine(std::vector<Leaf> leaves);

  int64_t bytes() const { return first_bytes_.back(); }

  // As many as `count`, where there are that many pages. `rows` is shared out among them.
  std::vector<Split> Cut(int64_t count, int64_t rows) const;

  struct Scan {
    std::string from;
    std::vector<std::string> conditions;
  };
  // The last range of each leaf is open.
  std::vector<Scan> ScansOf(const Split& split) const;

 private:
  size_t LeafAt(int64_t page) const;
  double BytesBefore(int64_t page) const;
  std::string Describe(int64_t begin, int64_t end) const;

  std::vector<Leaf> leaves_;
  std::vector<int64_t> first_pages_{0};  // Of each leaf, and then the end.
  std::vector<int64_t> first_bytes_{0};
};

}  // namespace towline::postgres
