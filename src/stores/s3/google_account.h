#pragma once

#include <memory>
#include <string>

#include "stores/http/client.h"
#include "stores/s3/credentials.h"

namespace towline::s3 {

struct GoogleAccount {
  std::shared_ptr<Credentials> credentials;  // OAuth tokens, fetched through the client.
  std::string project;                       // Empty where the file names none.
};

// From the key file of a service account, or the file in which gcloud keeps a user's sign-in.
Result<GoogleAccount> ReadGoogleAccount(const std::string& path, std::shared_ptr<http::Client> client);

}  // namespace towline::s3
