#pragma once

#include <curl/curl.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cache/remote/endpoint.h"

namespace opreg {

struct Download {
  bool exists = false;
  bool is_too_large = false;
  std::string bytes;
};

// Objects at an endpoint, over connections that last from one call to the next. A call throws on
// any answer but the object or its absence. It follows no redirect, so credentials go to one host.
class Http {
 public:
  explicit Http(Endpoint endpoint);

  // All at once.
  std::vector<Download> get(std::span<const std::string> names, std::int64_t size_limit,
                            std::chrono::milliseconds wait);
  void put(const std::string& name, std::string_view bytes, std::chrono::milliseconds wait);

 private:
  class Transfer;

  void perform(std::span<const std::unique_ptr<Transfer>> transfers,
               std::chrono::milliseconds wait);

  Endpoint endpoint_;
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_;
};

}  // namespace opreg
