#include "cache/remote/endpoint.h"

#include <curl/curl.h>

#include <algorithm>
#include <initializer_list>
#include <memory>

#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

using CurlText = std::unique_ptr<char, void (*)(void*)>;

// The first that is set. Values go into headers, where a line break would start another.
std::string setting(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const std::string value(trim(environment(name)));
    if (!is_one_line(value)) fail(ErrorKind::invalid, "{} holds a control character", name);
    if (!value.empty()) return value;
  }
  return "";
}

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) != 0 || punctuation.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

Endpoint at_url(const std::string& text, std::string_view variable, std::string_view schemes) {
  const std::string start = lowercase(text);
  if (!start.starts_with("http://") && !start.starts_with("https://")) {
    fail(ErrorKind::invalid, "{} must start with {}", variable, schemes);
  }
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  if (const CURLUcode code = curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0)) {
    fail(ErrorKind::invalid, "{} is not a URL: {}", variable, curl_url_strerror(code));
  }
  const auto part = [&](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, 0);
    const CurlText owner(value, curl_free);
    return std::string(value == nullptr ? "" : value);
  };
  // With "user:12/34@host", part of the password would be sent to a host named "user".
  if ((part(CURLUPART_PATH) + part(CURLUPART_QUERY) + part(CURLUPART_FRAGMENT)).find('@') !=
      std::string::npos) {
    fail(ErrorKind::invalid,
         "{} has an @ after its host; write @ as %40, and in a password / ? # as %2F %3F %23",
         variable);
  }
  Endpoint endpoint{.query = part(CURLUPART_QUERY)};
  if (!endpoint.query.empty()) endpoint.query.insert(0, 1, '?');
  curl_url_set(url.get(), CURLUPART_QUERY, nullptr, 0);
  curl_url_set(url.get(), CURLUPART_FRAGMENT, nullptr, 0);
  endpoint.folder = part(CURLUPART_URL);
  if (!endpoint.folder.ends_with('/')) endpoint.folder += '/';
  return endpoint;
}

Endpoint at_bucket(std::string_view bucket, const std::string& region) {
  if (const std::string url = setting({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}); !url.empty()) {
    Endpoint endpoint = at_url(url, "AWS_ENDPOINT_URL", "https:// or http://");
    endpoint.folder.append(bucket).append("/");
    return endpoint;
  }
  const std::string host =
      fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
  // Amazon's certificate covers only one label before that name.
  return {is_made_of(bucket, "-") ? fmt::format("https://{}.{}/", bucket, host)
                                  : fmt::format("https://{}/{}/", host, bucket)};
}

Endpoint at_s3(std::string_view path) {
  const std::vector<std::string_view> steps = split(path, "/");
  if (steps.empty() || !is_made_of(steps.front(), "-._")) {
    fail(ErrorKind::invalid, "OPREG_REMOTE must be s3://BUCKET or s3://BUCKET/PREFIX");
  }
  std::string region = setting({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region.empty()) region = "us-east-1";
  if (!is_made_of(region, "-_")) fail(ErrorKind::invalid, "AWS_REGION is not a region's name");

  Endpoint endpoint = at_bucket(steps.front(), region);
  // libcurl 7.88 signs the path as it is given, so it must be in S3's canonical form already.
  for (const std::string_view step : std::span(steps).subspan(1)) {
    const CurlText escaped(curl_easy_escape(nullptr, step.data(), static_cast<int>(step.size())),
                           curl_free);
    endpoint.folder.append(escaped.get()).append("/");
  }
  endpoint.authorities_file = setting({"AWS_CA_BUNDLE", "SSL_CERT_FILE"});
  endpoint.region = region;
  endpoint.access_key = setting({"AWS_ACCESS_KEY_ID"});
  endpoint.secret_key = setting({"AWS_SECRET_ACCESS_KEY"});
  const std::string token = setting({"AWS_SESSION_TOKEN"});
  if (!token.empty() && !endpoint.access_key.empty()) {
    endpoint.headers.push_back("x-amz-security-token: " + token);
  }
  if (endpoint.access_key.empty() != endpoint.secret_key.empty()) {
    fail(ErrorKind::invalid, "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  }
  return endpoint;
}

}  // namespace

Endpoint Endpoint::from_environment() {
  constexpr std::string_view s3 = "s3://";
  const std::string remote = setting({"OPREG_REMOTE"});
  if (lowercase(remote).starts_with(s3)) return at_s3(std::string_view(remote).substr(s3.size()));
  Endpoint endpoint = at_url(remote, "OPREG_REMOTE", "https://, http:// or s3://");
  endpoint.authorities_file = setting({"SSL_CERT_FILE"});
  if (const std::string token = setting({"OPREG_REMOTE_TOKEN"}); !token.empty()) {
    endpoint.headers.push_back("Authorization: Bearer " + token);
  }
  return endpoint;
}

}  // namespace opreg
