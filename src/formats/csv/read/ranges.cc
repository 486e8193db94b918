#include "formats/csv/read/ranges.h"

#include <algorithm>
#include <array>

namespace towline::csv_read {
namespace {

// Most scans end within a record or two, so they start small.
constexpr int64_t kFirstScanBytes = 4 << 10;
constexpr int64_t kMostScanBytes = 256 << 10;

// For each state in which a stretch of text may be entered, the state in which it is left.
class Transition {
 public:
  Transition() {
    for (size_t state = 0; state < kStates; ++state) exits_[state] = static_cast<State>(state);
  }

  State operator()(State entry) const { return exits_[static_cast<size_t>(entry)]; }

  void Prepend(const Dialect& dialect, std::string_view text) {
    // After a few bytes most states have merged, and the rest of the text is scanned once for each that is left.
    constexpr size_t kMergingBytes = 64;
    std::array<std::optional<State>, kStates> after_rest;
    const Transition later = *this;
    const bool plain = dialect.escape == '\0' && !text.contains(dialect.quote);
    for (size_t entry = 0; entry < kStates; ++entry) {
      Scan scan{.state = Possible(dialect, static_cast<State>(entry))};
      ScanText(dialect, text.substr(0, kMergingBytes), scan);
      std::optional<State>& exit = after_rest[static_cast<size_t>(scan.state)];
      if (!exit) {
        // Without a quote, only the last byte matters.
        if (plain) scan.position = std::max(scan.position, text.size() - 1);
        ScanText(dialect, text, scan);
        exit = scan.state;
      }
      exits_[entry] = later(*exit);
    }
  }

  // The exit of every entry that keeps the text well-formed. If it is not, an earlier range says so.
  std::optional<State> OnlyExit() const {
    State only = State::kMalformed;
    for (const State exit : exits_) {
      if (exit == State::kMalformed) continue;
      if (only != State::kMalformed && only != exit) return std::nullopt;
      only = exit;
    }
    return only;
  }

 private:
  static constexpr size_t kStates = static_cast<size_t>(State::kMalformed) + 1;

  static State Possible(const Dialect& dialect, State state) {
    const bool needs_quote = state == State::kQuoted || state == State::kAfterQuote;
    const bool impossible =
        (needs_quote && dialect.quote == '\0') || (state == State::kEscaped && dialect.escape == '\0');
    return impossible ? State::kMalformed : state;
  }

  std::array<State, kStates> exits_;
};

}  // namespace

Result<PlainFile> PlainFile::Open(std::shared_ptr<arrow::io::RandomAccessFile> file, std::string_view path,
                                  const RecordShape& shape, std::vector<char>& memory, std::stop_token stop) {
  PlainFile plain(std::move(file), path, shape, memory, std::move(stop));
  ARROW_ASSIGN_OR_RAISE(plain.stored_size_, plain.file_->GetSize());
  char last = '\n';
  if (plain.stored_size_ > 0) {
    ARROW_RETURN_NOT_OK(plain.file_->ReadAt(plain.stored_size_ - 1, 1, /*allow_short_read=*/false, &last));
  }
  plain.size_ = plain.stored_size_ + (last == '\n' ? 0 : 1);
  return plain;
}

Result<std::span<char>> PlainFile::Read(int64_t begin, int64_t end) {
  if (stop_.stop_requested()) return Stopped();
  const auto size = static_cast<size_t>(end - begin);
  const size_t needed = size + 1 + kCellPadding;
  constexpr size_t kMostKeptBytes = 8 << 20;
  if (memory_->size() < needed || memory_->size() > std::max(needed, kMostKeptBytes)) {
    *memory_ = std::vector<char>();
    memory_->resize(needed);
  }
  const int64_t stored = std::min(end + 1, stored_size_) - begin;
  ARROW_RETURN_NOT_OK(file_->ReadAt(begin, stored, /*allow_short_read=*/false, memory_->data()));
  (*memory_)[stored] = '\n';
  return std::span(memory_->data(), size);
}

Result<int64_t> PlainFile::LineAt(int64_t offset) const {
  std::vector<char> memory;
  PlainFile again = *this;
  again.memory_ = &memory;
  // A file may have thousands of bad rows, and each is named by its line.
  const std::scoped_lock lock(shape_.line_marks->mutex);
  std::vector<int64_t>& marks = shape_.line_marks->lines;
  const int64_t mark = std::min(offset / kMostScanBytes, std::ssize(marks) - 1);
  int64_t line = marks[mark];
  for (int64_t begin = mark * kMostScanBytes; begin < offset; begin += kMostScanBytes) {
    ARROW_ASSIGN_OR_RAISE(const auto text, again.Read(begin, std::min(offset, begin + kMostScanBytes)));
    line += CountLines(std::string_view(text));
    if (std::ssize(text) == kMostScanBytes) marks.push_back(line);
  }
  return line;
}

Result<PlainFile::RecordEnd> PlainFile::FindRecordEnd(Point from, int64_t limit) {
  for (int64_t step = kFirstScanBytes; from.offset < limit && from.state != State::kMalformed;
       step = std::min(2 * step, kMostScanBytes)) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, Read(from.offset, std::min(limit, from.offset + step)));
    const std::string_view text(bytes);
    Scan scan{.state = from.state};
    ScanText(dialect(), text, scan);
    if (scan.records > 0) {
      return RecordEnd{{from.offset + static_cast<int64_t>(FirstRecordEnd(dialect(), text, from.state))}, true};
    }
    from = {from.offset + static_cast<int64_t>(scan.position), scan.state};
  }
  return RecordEnd{from};
}

Status PlainFile::Walk(int64_t begin, int64_t end, Records& records, const Records::Visit& visit,
                       const std::function<void(int64_t)>& passed) {
  const TextOrigin origin{path_, [&](size_t offset) { return LineAt(begin + static_cast<int64_t>(offset)); }};
  const auto block_bytes = static_cast<int64_t>(shape_.block_bytes());
  end = std::min(end, size_);
  // The next block ends with a record where it is the range's last, or where one record is longer than a block.
  bool needs_record_end = false;
  while (begin < end) {
    int64_t until = std::min(end, begin + block_bytes);
    if (needs_record_end) {
      ARROW_ASSIGN_OR_RAISE(const RecordEnd next, FindRecordEnd({begin}, std::min(size_, begin + kMostRecordBytes)));
      if (!next.found) return origin.EndlessRecord(0, next.point.state, next.point.offset - begin);
      until = next.point.offset;
    }
    ARROW_ASSIGN_OR_RAISE(const std::span<char> text, Read(begin, until));
    ARROW_ASSIGN_OR_RAISE(const size_t taken, records.Walk(shape_, text, origin, visit));
    needs_record_end = taken == 0;
    begin += static_cast<int64_t>(taken);
    passed(begin);
  }
  return Status::OK();
}

RangeChain::RangeChain(std::vector<int64_t> cuts) : cuts_(std::move(cuts)), progress_(cuts_.size() - 1) {
  progress_.front().latest = Point{cuts_.front()};
}

size_t RangeChain::RangeAt(int64_t begin) const { return std::ranges::lower_bound(cuts_, begin) - cuts_.begin(); }

Status RangeChain::Read(size_t range, Result<PlainFile> file, Records& records, const Records::Visit& visit,
                        const std::stop_token& stop) {
  Status outcome = file.ok() ? Walk(range, *file, records, visit, stop) : file.status();
  if (FaultOf(outcome) == Fault::kBadData) {
    if (Status earlier = EarlierError(range, stop); !earlier.ok()) outcome = std::move(earlier);
  }
  const std::scoped_lock lock(mutex_);
  progress_[range].outcome = outcome;
  changed_.notify_all();
  return outcome;
}

Status RangeChain::Walk(size_t range, PlainFile& file, Records& records, const Records::Visit& visit,
                        const std::stop_token& stop) {
  const int64_t end = cuts_[range + 1];
  Point start{cuts_.front()};
  if (range > 0) {
    ARROW_ASSIGN_OR_RAISE(start, FindCertainPoint(range, file, stop));
    Publish(range, start);
  }
  if (start.offset < cuts_[range]) {
    ARROW_ASSIGN_OR_RAISE(const PlainFile::RecordEnd first, file.FindRecordEnd(start, end - 1));
    if (first.point.state == State::kMalformed) return BadData("text follows a closing quote");
    Publish(range, first.point);
    if (!first.found) return Status::OK();
    start = first.point;
  }
  return file.Walk(start.offset, end, records, visit, [&](int64_t offset) { Publish(range, {offset}); });
}

// Gives the point before the last byte ahead of the range, or else the first record start that is not ahead of it.
Result<Point> RangeChain::FindCertainPoint(size_t range, PlainFile& file, const std::stop_token& stop) {
  const int64_t cut = cuts_[range] - 1;
  const Progress& before = progress_[range - 1];
  while (true) {
    std::unique_lock lock(mutex_);
    const std::optional<Point> known = before.latest;
    lock.unlock();
    if (known && known->offset >= cut) return *known;

    const int64_t floor = known ? known->offset : cuts_[range - 1] - 1;
    Transition transition;
    for (int64_t end = cut, step = kFirstScanBytes; end > floor; step = std::min(2 * step, kMostScanBytes)) {
      const int64_t begin = std::max(floor, end - step);
      ARROW_ASSIGN_OR_RAISE(const auto text, file.Read(begin, end));
      transition.Prepend(file.dialect(), std::string_view(text));
      if (const std::optional<State> state = transition.OnlyExit()) return Point{cut, *state};
      end = begin;
    }
    if (known) return Point{cut, transition(known->state)};

    lock.lock();
    if (!changed_.wait(lock, stop, [&] { return before.latest || before.outcome; })) return Stopped();
    if (before.state_at_cut) return Point{cut, transition(*before.state_at_cut)};
    if (!before.latest) return *before.outcome;
  }
}

Status RangeChain::EarlierError(size_t range, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  for (const Progress& earlier : std::span(progress_).first(range)) {
    if (!changed_.wait(lock, stop, [&] { return earlier.outcome.has_value(); })) return Stopped();
    ARROW_RETURN_NOT_OK(*earlier.outcome);
  }
  return Status::OK();
}

void RangeChain::Publish(size_t range, Point point) {
  const std::scoped_lock lock(mutex_);
  Progress& progress = progress_[range];
  if (point.offset < cuts_[range]) progress.state_at_cut = point.state;
  if (!progress.latest) changed_.notify_all();
  progress.latest = point;
}

}  // namespace towline::csv_read
