#pragma once

#include "engine/report.h"
#include "engine/stopwatch.h"

namespace towline::cli {

// Shows a running copy on standard error: a bar on a terminal, else a plain line now and then, for a log. A copy that
// is over at once shows nothing.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(const Progress& progress);
  ~ProgressDisplay();  // Wipes the bar.

  void Update();

 private:
  std::string Describe(bool with_bar);

  const Progress& progress_;
  bool terminal_;
  Stopwatch since_start_;
  Stopwatch since_copying_;
  double next_line_seconds_;
  bool bar_shown_ = false;
};

}  // namespace towline::cli
