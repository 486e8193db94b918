#pragma once

#include <memory>
#include <string>

#include "core/context.h"
#include "stores/s3/credentials.h"

struct aws_profile_collection;

namespace towline::s3 {

// One profile of the files in ~/.aws, which are read at first use.
class AwsProfile {
 public:
  // An empty `name` is the default profile, which need not exist.
  explicit AwsProfile(std::string name) : name_(std::move(name)) {}

  // Empty where it is not set.
  std::string Property(const char* name);

  // The profile's own, else those of a web identity, a container or an EC2 instance. A profile that names a way to get
  // them never falls back to another, which would be a different identity.
  Result<std::shared_ptr<Credentials>> FindCredentials(RunContext& context);

 private:
  const char* name() const { return name_.empty() ? "default" : name_.c_str(); }
  bool Exists();

  const std::string name_;
  std::shared_ptr<aws_profile_collection> profiles_;
};

}  // namespace towline::s3
