#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opreg {

// Where OPREG_REMOTE's objects are, and how to be let in. Most fields can hold a secret: no message
// quotes one.
struct Endpoint {
  static Endpoint from_environment();

  std::string url_of(std::string_view name) const { return folder + std::string(name) + query; }

  std::string folder;  // a URL that ends in a slash
  std::string query;   // with its question mark
  std::string authorities_file;
  std::vector<std::string> headers;  // for every request

  // With an access key, each request is signed as S3 wants it.
  std::string region;
  std::string access_key;
  std::string secret_key;
};

}  // namespace opreg
