#include "cli/progress_display.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "cli/units.h"

namespace towline::cli {
namespace {

constexpr double kSecondsToFirstBar = 0.2;
constexpr double kSecondsToFirstLine = 2;
constexpr double kMostSecondsBetweenLines = 60;
constexpr int kBarWidth = 24;
constexpr int kColumnsForBar = 80;

bool ErrorsGoToTerminal() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

bool HasRoomForBar() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_col >= kColumnsForBar;
}

double ShareDone(const TreeProgress& tree) {
  // What a file costs beside its bytes.
  constexpr double kBytesPerName = 64 << 10;
  if (!tree.listed_all) return -1;
  return (static_cast<double>(tree.bytes_done) + (kBytesPerName * static_cast<double>(tree.files_done))) /
         (static_cast<double>(tree.bytes_listed) + (kBytesPerName * static_cast<double>(tree.files_listed)));
}

}  // namespace

ProgressDisplay::ProgressDisplay(const Progress& progress)
    : progress_(progress), terminal_(ErrorsGoToTerminal()), next_line_seconds_(kSecondsToFirstLine) {}

ProgressDisplay::~ProgressDisplay() {
  if (bar_shown_) std::fputs("\r\x1b[K", stderr);
}

void ProgressDisplay::Update() {
  if (progress_.phase == Progress::Phase::kPlanning) since_copying_ = {};
  const double seconds = since_start_.seconds();
  if (terminal_ && seconds >= kSecondsToFirstBar) {
    // With wrapping off, a narrow terminal cuts the line instead of scrolling.
    std::fputs(fmt::format("\r\x1b[?7l{}\x1b[K\x1b[?7h", Describe(HasRoomForBar())).c_str(), stderr);
    bar_shown_ = true;
  } else if (!terminal_ && seconds >= next_line_seconds_) {
    std::fputs(fmt::format("{}: {}\n", Duration(seconds), Describe(false)).c_str(), stderr);
    next_line_seconds_ = seconds + std::min(seconds, kMostSecondsBetweenLines);
  }
}

std::string ProgressDisplay::Describe(bool with_bar) {
  if (progress_.phase == Progress::Phase::kPlanning) return "planning";
  const TreeProgress& tree = progress_.tree;
  const bool by_files = tree.files_listed > 0;
  const int64_t rows = progress_.rows;
  const int64_t bytes = by_files ? tree.bytes_copied : progress_.bytes;
  const bool by_rows = !by_files && (rows > 0 || bytes == 0);
  std::string amount = by_rows ? Counted(rows, "row") : Bytes(bytes);
  if (progress_.phase == Progress::Phase::kPublishing) return "publishing " + amount;
  if (by_files) {
    amount = fmt::format("{} of {}{}, {}", Grouped(tree.files_done), Counted(tree.files_listed, "file"),
                         tree.listed_all ? "" : " found so far", amount);
  }

  const double seconds = since_copying_.seconds();
  const double rate = static_cast<double>(by_rows ? rows : bytes) / seconds;
  std::string counts =
      fmt::format("{}, {}/s", amount, by_rows ? Short(rate) + " rows" : Bytes(static_cast<int64_t>(rate)));
  const double share = by_files ? ShareDone(tree) : progress_.share_done.load();
  // Past its estimate, a copy's end is not known.
  if (share <= 0 || share > 1) return counts;
  const double seconds_left = std::ceil(seconds * (1 - share) / share);
  return fmt::format("{}{:2.0f}%  {}, {} left", with_bar ? Bar(share, kBarWidth) + " " : "",
                     std::min(share * 100, 99.0), counts,
                     seconds_left < 60 ? fmt::format("{} s", seconds_left) : Duration(seconds_left));
}

}  // namespace towline::cli
