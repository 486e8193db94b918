// The end of an ORC file that is joined from the stripes of several. liborc writes a file on one thread only.
#pragma once

#include <orc/Reader.hh>
#include <string>
#include <vector>

namespace towline::orc_format {

inline constexpr std::string_view kMagic = "ORC";

class Tail {
 public:
  // Describes a file that liborc wrote.
  explicit Tail(const orc::Reader& file);

  // Its stripes follow this one's. It has the same columns and settings.
  void Append(const Tail& other);

  // What lies between the magic and the tail.
  uint64_t stripe_bytes() const;

  std::string Encode() const;

 private:
  struct Stripe {
    uint64_t index_bytes, data_bytes, footer_bytes, rows;
  };
  struct Counts {
    uint64_t values;
    bool has_null;
  };

  std::string Footer() const;

  std::vector<Stripe> stripes_;
  std::vector<Counts> columns_;
  std::string types_;  // Encoded.
  uint64_t codec_;
  uint64_t block_bytes_;
  uint64_t index_stride_;
  uint64_t writer_;
  uint64_t writer_version_;
};

}  // namespace towline::orc_format
