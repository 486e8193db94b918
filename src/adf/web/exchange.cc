#include "adf/web/exchange.h"

#include <curl/curl.h>

#include <algorithm>
#include <cctype>
#include <memory>

#include "adf/connect/services.h"
#include "adf/run/timing.h"
#include "stores/http/text.h"

namespace towline::adf {
namespace {

using namespace std::chrono_literals;

constexpr int kMostRedirects = 10;
constexpr size_t kQuotedBodyBytes = 500;

// Pipelines build URLs by joining text, spaces and all.
std::string Escaped(std::string_view url) { return http::Escape(Trimmed(url), "!#$%&'()*+,/:;=?@[]"); }

Result<std::string> Resolved(const std::string& base, std::string_view reference) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  char* text = nullptr;
  if (curl_url_set(url.get(), CURLUPART_URL, base.c_str(), 0) != CURLUE_OK ||
      curl_url_set(url.get(), CURLUPART_URL, Escaped(reference).c_str(), 0) != CURLUE_OK ||
      curl_url_get(url.get(), CURLUPART_URL, &text, 0) != CURLUE_OK) {
    return Failure("the answer's Location is not a URL");
  }
  return std::string(std::unique_ptr<char, decltype(&curl_free)>(text, curl_free).get());
}

Status MoveTo(std::string_view location, WebRequest& request, const Services& services) {
  ARROW_ASSIGN_OR_RAISE(std::string next, Resolved(request.url, location));
  if (request.url.starts_with("https:") && !next.starts_with("https:")) {
    return Failure("the answer's Location would leave HTTPS");
  }
  const std::string origin = OriginOf(request.url);
  if (OriginOf(next) != origin) {
    ARROW_ASSIGN_OR_RAISE(next, At("the answer's Location", services.BindUrl(next)));
  }
  if (OriginOf(next) != origin) {
    std::erase_if(request.headers, [](const auto& header) { return !SameName(header.first, "Content-Type"); });
  }
  request.url = std::move(next);
  return Status::OK();
}

// "content-type" is "Content-Type".
std::string Capitalised(std::string name) {
  for (size_t i = 0; i < name.size(); ++i) {
    if (i == 0 || name[i - 1] == '-') name[i] = static_cast<char>(std::toupper(static_cast<unsigned char>(name[i])));
  }
  return name;
}

}  // namespace

std::string OriginOf(std::string_view url) {
  const std::string lower = LowerName(Trimmed(url));
  if (!lower.starts_with("http://") && !lower.starts_with("https://")) return "";
  const size_t start = lower.find("//") + 2;
  const std::string authority = lower.substr(start, lower.find_first_of("/?#", start) - start);
  return lower.substr(0, start) + authority.substr(authority.rfind('@') + 1);
}

Result<http::Response> Exchange(WebRequest request, const ActivityCall& call) {
  request.url = Escaped(request.url);
  if (OriginOf(request.url).empty()) return BadUsage("url: must start with https:// or http://");
  RunContext context(call.stop);
  const std::string seconds = std::to_string(std::chrono::ceil<std::chrono::seconds>(request.timeout).count());
  ARROW_ASSIGN_OR_RAISE(const auto client, http::MakeClient(Location().With({{"timeout", seconds}}), context));

  bool polling = false;
  for (int redirects = 0; redirects <= kMostRedirects;) {
    const std::string place = fmt::format("{} {}", request.method, OriginOf(request.url));
    ARROW_ASSIGN_OR_RAISE(http::Response response,
                          At(place, client->Send({request.method, request.url, request.headers, request.body})));
    const std::string_view location = response.header("location");
    const bool accepted = response.status == 202 && request.follow_accepted && (polling || !location.empty());
    const bool repeated = response.status == 307 || response.status == 308;
    const bool moved = !location.empty() && (repeated || (response.status >= 301 && response.status <= 303));
    if (!accepted && !moved) return response;

    if (!location.empty()) ARROW_RETURN_NOT_OK(At(place, MoveTo(location, request, call.services)));
    if (!repeated) {
      request.method = "GET";
      request.body.clear();
    }
    redirects = accepted ? 0 : redirects + 1;
    if (!accepted) continue;
    polling = true;
    const auto pause = std::chrono::seconds(http::ParseInteger(response.header("retry-after")).value_or(1));
    ARROW_RETURN_NOT_OK(Sleep(std::max<std::chrono::milliseconds>(std::min(pause, 3600s), 100ms), call.stop));
  }
  return Failure("{} redirects more than {} times", OriginOf(request.url), kMostRedirects);
}

Json OutputOf(std::string_view body, const ActivityCall& call) {
  Json output = ParseJson(body).ValueOr(Json());
  if (!output.is_object()) return {{"Response", body}};
  for (const char* name : {"access_token", "refresh_token", "id_token"}) {
    call.services.Conceal(AsText(Member(output, name)));
  }
  return output;
}

ActivityResult ResultOf(const http::Response& response, const ActivityCall& call) {
  ActivityResult result{.output = OutputOf(response.body, call)};
  Json headers = Json::object();
  for (const auto& [name, value] : response.headers) {
    if (name == "set-cookie") call.services.Conceal(value);
    Json& joined = headers[Capitalised(name)];
    joined = joined.is_null() ? value : AsText(joined) + ";" + value;
  }
  result.output["ADFWebActivityResponseHeaders"] = std::move(headers);
  result.output["ADFHttpStatusCodeInResponse"] = std::to_string(response.status);
  if (response.ok()) return result;

  const auto secure = [&](const char* name) {
    return AsBool(Member(call.activity, {"policy", name}), false).ValueOr(true);
  };
  const std::string quoted = secure("secureInput") || secure("secureOutput")
                                 ? ""
                                 : call.services.Scrub(Trimmed(response.body)).substr(0, kQuotedBodyBytes);
  result.status =
      Failure("the server answered with status {}{}{}", response.status, quoted.empty() ? "" : ": ", quoted);
  result.error_code = "2108";  // Data Factory's code for a failed web call.
  return result;
}

}  // namespace towline::adf
