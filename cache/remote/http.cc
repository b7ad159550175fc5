#include "cache/remote/http.h"

#include <algorithm>
#include <optional>

#include "cache/remote/bounds.h"
#include "cache/remote/signing.h"
#include "support/fail.h"
#include "support/files.h"

namespace opreg {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// Only this word of S3's error document is used: the rest repeats the request's credentials.
std::string_view s3_code_in(std::string_view body) {
  for (const std::string_view code :
       {"AccessDenied", "NoSuchBucket", "InvalidAccessKeyId", "SignatureDoesNotMatch",
        "ExpiredToken", "InvalidToken", "RequestTimeTooSkewed", "AuthorizationHeaderMalformed",
        "PermanentRedirect", "SlowDown"}) {
    if (body.find(fmt::format("<Code>{}</Code>", code)) != std::string_view::npos) return code;
  }
  return "";
}

std::string_view advice_on(long status, std::string_view s3_code) {
  if (s3_code == "PermanentRedirect" || s3_code == "AuthorizationHeaderMalformed") {
    return "; set AWS_REGION to the bucket's region";
  }
  if (status / 100 == 3) return "; redirects are not followed, so name the final address";
  if (status == 401 || status == 403) return "; check the credentials and their rights";
  return status == 405 ? "; the server must allow PUT" : "";
}

}  // namespace

class Http::Transfer {
 public:
  Transfer(const Http& http, const std::string& name, std::int64_t size_limit,
           std::optional<std::string_view> upload = {})
      : multi_(http.multi_.get()), size_limit_(size_limit) {
    set(CURLOPT_URL, http.endpoint_.url_of(name).c_str());
    set(CURLOPT_USERAGENT, "opreg");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_PRIVATE, this);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_WRITEFUNCTION, &Transfer::receive);
    if (upload) {
      set(CURLOPT_CUSTOMREQUEST, "PUT");
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(upload->size()));
      set(CURLOPT_POSTFIELDS, upload->data());
      add_header("Content-Type: application/octet-stream");
    }
    choose_authorities(http.endpoint_);
    authenticate(http.endpoint_, upload.value_or(""));
    set(CURLOPT_HTTPHEADER, headers_.get());
    curl_multi_add_handle(multi_, easy_.get());
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, easy_.get()); }

  std::int64_t bytes_moved() const {
    return std::ssize(body_) + info<curl_off_t>(CURLINFO_SIZE_UPLOAD_T);
  }

  // libcurl's longer message is not used, as it can quote a URL.
  void check(CURLcode result) const {
    if (result == CURLE_OK || is_too_large_) return;
    fail(ErrorKind::failed, "{}{}", curl_easy_strerror(result),
         result == CURLE_PEER_FAILED_VERIFICATION
             ? "; SSL_CERT_FILE can name the certificate of a private authority"
             : "");
  }

  Download download() {
    if (status() == 200) return {true, is_too_large_, is_too_large_ ? "" : std::move(body_)};
    // To those who may not list a bucket, S3 denies that which is not there.
    const std::string_view code = s3_code_in(body_);
    if ((status() == 404 && code.empty()) || (status() == 403 && code == "AccessDenied")) return {};
    refuse();
  }

  void check_stored() const {
    if (status() / 100 != 2) refuse();
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    if (const CURLcode code = curl_easy_setopt(easy_.get(), option, value)) {
      fail(ErrorKind::failed, "libcurl refuses an option: {}", curl_easy_strerror(code));
    }
  }

  template <class Value>
  Value info(CURLINFO which) const {
    Value value{};
    curl_easy_getinfo(easy_.get(), which, &value);
    return value;
  }

  long status() const { return info<long>(CURLINFO_RESPONSE_CODE); }

  void add_header(const std::string& line) {
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  }

  void choose_authorities(const Endpoint& endpoint) {
    if (!endpoint.authorities_file.empty()) {
      set(CURLOPT_CAINFO, endpoint.authorities_file.c_str());
      set(CURLOPT_CAPATH, nullptr);
    } else if (const char* folder = info<char*>(CURLINFO_CAPATH); folder && is_folder(folder)) {
      // From the system's folder OpenSSL reads the one certificate that it needs. From the file of
      // the same certificates it would parse them all, for each connection.
      set(CURLOPT_CAINFO, nullptr);
    }
  }

  void authenticate(const Endpoint& endpoint, std::string_view upload) {
    for (const std::string& line : endpoint.headers) add_header(line);
    if (endpoint.access_key.empty()) return;
    set(CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", endpoint.region).c_str());
    set(CURLOPT_USERNAME, endpoint.access_key.c_str());
    set(CURLOPT_PASSWORD, endpoint.secret_key.c_str());
    // S3 requires this header, which libcurl 7.88 signs but does not add.
    add_header("x-amz-content-sha256: " + sha256_hex(upload));
  }

  static std::size_t receive(char* data, std::size_t, std::size_t size, void* transfer) {
    Transfer& self = *static_cast<Transfer*>(transfer);
    // An error's page must not buy time as an entry does.
    const std::int64_t limit = self.status() == 200 ? self.size_limit_ : max_remote_list;
    const auto announced = self.info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
    self.is_too_large_ = announced > limit || std::cmp_greater(self.body_.size() + size, limit);
    if (self.is_too_large_) return 0;
    self.body_.append(data, size);
    return size;
  }

  [[noreturn]] void refuse() const {
    const std::string_view code = s3_code_in(body_);
    fail(ErrorKind::failed, "it answered with HTTP status {}{}{}{}", status(),
         code.empty() ? "" : ", ", code, advice_on(status(), code));
  }

  CURLM* multi_;
  std::int64_t size_limit_;
  std::string body_;
  bool is_too_large_ = false;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{curl_easy_init(), curl_easy_cleanup};
};

Http::Http(Endpoint endpoint)
    : endpoint_(std::move(endpoint)), multi_(curl_multi_init(), curl_multi_cleanup) {}

void Http::perform(std::span<const std::unique_ptr<Transfer>> transfers, milliseconds wait) {
  const auto start = Clock::now();
  for (int running = 0;;) {
    if (const CURLMcode code = curl_multi_perform(multi_.get(), &running)) {
      fail(ErrorKind::failed, "{}", curl_multi_strerror(code));
    }
    int queued = 0;
    while (const CURLMsg* ended = curl_multi_info_read(multi_.get(), &queued)) {
      void* transfer = nullptr;
      curl_easy_getinfo(ended->easy_handle, CURLINFO_PRIVATE, &transfer);
      static_cast<Transfer*>(transfer)->check(ended->data.result);
    }
    if (running == 0) return;

    auto deadline = start + wait;
    for (const auto& transfer : transfers) deadline += time_bought_by(transfer->bytes_moved());
    const auto left = std::chrono::ceil<milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) fail(ErrorKind::failed, "{}", too_slow);
    curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(std::min(left.count(), 1000L)),
                    nullptr);
  }
}

std::vector<Download> Http::get(std::span<const std::string> names, std::int64_t size_limit,
                                milliseconds wait) {
  std::vector<std::unique_ptr<Transfer>> transfers;
  for (const std::string& name : names) {
    transfers.push_back(std::make_unique<Transfer>(*this, name, size_limit));
  }
  perform(transfers, wait);
  std::vector<Download> downloads;
  downloads.reserve(transfers.size());
  for (const auto& transfer : transfers) downloads.push_back(transfer->download());
  return downloads;
}

void Http::put(const std::string& name, std::string_view bytes, milliseconds wait) {
  const auto transfer = std::make_unique<Transfer>(*this, name, max_remote_list, bytes);
  perform({&transfer, 1}, wait);
  transfer->check_stored();
}

}  // namespace opreg
