#include "formats/json/select.h"

#include <algorithm>
#include <bit>

#include "formats/json/marks.h"
#include "formats/json/parse.h"
#include "formats/records/mapping.h"

namespace towline::json {
namespace {

class Selection final : public ByteStream {
 public:
  Selection(std::unique_ptr<ByteStream> input, records::Path path)
      : window_(std::move(input)), path_(std::move(path)) {}

  Result<size_t> Read(std::span<char> room) override {
    while (out_.size() - out_taken_ < room.size()) {
      if (window_.text().empty()) {
        ARROW_ASSIGN_OR_RAISE(const bool more, window_.Extend());
        if (!more && depth_ == 0 && levels_.empty()) break;
        if (!more) return BadData("the JSON ends before all of it is closed; it may be cut short");
      }
      if (depth_ > 0) {
        PassContainer();
      } else if (IsSpace(window_.text().front())) {
        Pass(1, false);
      } else {
        ARROW_RETURN_NOT_OK(TakeToken());
      }
    }
    const size_t size = out_.copy(room.data(), room.size(), out_taken_);
    out_taken_ += size;
    if (out_taken_ >= out_.size() / 2) out_.erase(0, std::exchange(out_taken_, 0));
    return size;
  }

 private:
  // A container that the path leads through.
  struct Level {
    enum class Next { kFirst, kKey, kColon, kValue, kComma };
    bool object;
    Next next = Next::kFirst;
    uint32_t index = 0;
    bool on_path = false;  // Its current member is.
    bool matched = false;
    std::string keys;  // The first few, for a message.
  };
  using Next = Level::Next;

  Status Error(const Status& error) const { return At(fmt::format("line {}", line_), error); }

  void Pass(size_t size, bool keep) {
    const std::string_view text = window_.text().substr(0, size);
    const int64_t lines = std::ranges::count(text, '\n');
    line_ += lines;
    keep ? out_.append(text) : out_.append(lines, '\n');
    window_.Drop(size);
  }

  void PassContainer() {
    const std::string_view text = window_.text().substr(0, 64 << 10);
    for (size_t at = 0; at < text.size(); at += MarkScanner::kStepBytes) {
      for (uint64_t bits = scanner_.Step(text.substr(at, MarkScanner::kStepBytes)).brackets; bits != 0;
           bits &= bits - 1) {
        const size_t bracket = at + std::countr_zero(bits);
        depth_ += Opens(text[bracket]) ? 1 : -1;
        if (depth_ == 0) return Pass(bracket + 1, keeping_);
      }
    }
    Pass(text.size(), keeping_);
  }

  // Brings the whole of a string or word into the window.
  Result<std::string_view> Scalar() {
    const bool string = window_.text().front() == '"';
    for (size_t at = 1;; ++at) {
      ARROW_RETURN_NOT_OK(window_.ExtendTo(at + 2));
      const std::string_view text = window_.text();
      if (at >= text.size()) return text;
      if (string ? text[at] == '"' : IsSpace(text[at]) || text[at] == ',' || (text[at] | 0x20) == '}') {
        return text.substr(0, string ? at + 1 : at);
      }
      if (string && text[at] == '\\') ++at;
    }
  }

  Status TakeToken() {
    if (levels_.empty()) return TakeValue(true);
    Level& level = levels_.back();
    const char c = window_.text().front();
    if (c == (level.object ? '}' : ']') && (level.next == Next::kFirst || level.next == Next::kComma)) {
      if (!level.matched && !path_[levels_.size() - 1].every()) return NoMatch(levels_.size() - 1, level.keys);
      levels_.pop_back();
    } else if (level.next == Next::kComma && c == ',') {
      level.next = level.object ? Next::kKey : Next::kValue;
    } else if (level.next == Next::kColon && c == ':') {
      level.next = Next::kValue;
    } else if (level.next == Next::kValue || (level.next == Next::kFirst && !level.object)) {
      const records::Step& step = path_[levels_.size() - 1];
      if (!level.object) level.on_path = step.every() || step.index == level.index++;
      level.matched |= level.on_path;
      level.next = Next::kComma;
      return TakeValue(level.on_path);
    } else if (c == '"' && (level.next == Next::kFirst || level.next == Next::kKey)) {
      return TakeKey(level);
    } else {
      return Error(BadData("this is not valid JSON: {} is out of place", Excerpt({&c, 1})));
    }
    Pass(1, false);
    return Status::OK();
  }

  Result<const records::Value*> ParseScalar(std::string_view text) {
    scalar_.Clear();
    size_t position = 0;
    ARROW_RETURN_NOT_OK(Error(ParseRecords(text, {}, scalar_, position)));
    return scalar_.values.data();
  }

  Status TakeKey(Level& level) {
    ARROW_ASSIGN_OR_RAISE(const std::string_view text, Scalar());
    ARROW_ASSIGN_OR_RAISE(const records::Value* value, ParseScalar(text));
    const std::string_view key = scalar_.TextOf(*value);
    level.on_path = key == path_[levels_.size() - 1].key;
    if (level.on_path && level.matched) return Error(records::RepeatedKey(key));
    constexpr size_t kMostListed = 200;
    if (level.keys.size() < kMostListed) level.keys += (level.keys.empty() ? "" : ", ") + Excerpt(key);
    level.next = Next::kColon;
    Pass(text.size(), false);
    return Status::OK();
  }

  Status TakeValue(bool on_path) {
    const char c = window_.text().front();
    const bool selected = on_path && levels_.size() == path_.size();
    if (!Opens(c)) {
      ARROW_ASSIGN_OR_RAISE(const std::string_view text, Scalar());
      ARROW_ASSIGN_OR_RAISE(const records::Value* value, ParseScalar(text));
      if (on_path && value->kind != records::Kind::kNull) {
        return Error(BadData("--records leads to {}, which is neither an array nor an object", Excerpt(text)));
      }
      Pass(text.size(), false);
      return Status::OK();
    }
    if (on_path && !selected) {
      if ((c == '{') != path_[levels_.size()].key.has_value()) {
        return Error(BadData("--records: there is an {}", c == '{'
                                                              ? "object where the path has an index"
                                                              : "array where the path has a key; put [*] before it"));
      }
      levels_.push_back({.object = c == '{'});
    } else {
      depth_ = 1;
      keeping_ = selected;
      scanner_ = {};
    }
    Pass(1, selected);
    return Status::OK();
  }

  Status NoMatch(size_t step, std::string_view keys) const {
    if (!path_[step].key) return Error(BadData("--records: the array has no item {}", *path_[step].index));
    return Error(BadData("--records: the object has no key {}{}{}", Excerpt(*path_[step].key),
                         keys.empty() ? "" : "; it has ", keys));
  }

  records::Window window_;
  records::Path path_;
  std::vector<Level> levels_;
  records::Tree scalar_;
  int64_t line_ = 1;

  // Inside a container that is kept or left out as a whole.
  int64_t depth_ = 0;
  bool keeping_ = false;
  MarkScanner scanner_;

  std::string out_;
  size_t out_taken_ = 0;
};

}  // namespace

std::unique_ptr<ByteStream> SelectValues(std::unique_ptr<ByteStream> input, records::Path path) {
  return std::make_unique<Selection>(std::move(input), std::move(path));
}

}  // namespace towline::json
