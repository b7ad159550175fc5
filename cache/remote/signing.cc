#include "cache/remote/signing.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "support/fail.h"
#include "support/files.h"
#include "support/settings.h"
#include "support/text.h"

namespace opreg {
namespace {

constexpr std::string_view magic = "opreg-s1";
constexpr std::string_view public_prefix = "opreg-public-";
constexpr std::string_view secret_prefix = "opreg-secret-";
constexpr int base64 = sodium_base64_VARIANT_URLSAFE_NO_PADDING;

using KeyBytes = std::array<unsigned char, 32>;

const unsigned char* data_of(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

std::string spell(std::string_view prefix, const KeyBytes& key) {
  std::array<char, 64> text{};
  return std::string(prefix) +
         sodium_bin2base64(text.data(), text.size(), key.data(), key.size(), base64);
}

std::optional<KeyBytes> parse(std::string_view prefix, std::string_view text) {
  if (!text.starts_with(prefix)) return std::nullopt;
  text.remove_prefix(prefix.size());
  KeyBytes key{};
  std::size_t size = 0;
  const int error = sodium_base642bin(key.data(), key.size(), text.data(), text.size(), nullptr,
                                      &size, nullptr, base64);
  return error == 0 && size == key.size() ? std::optional(key) : std::nullopt;
}

std::string signed_message(std::string_view name, std::string_view contents) {
  return std::string(magic).append(name).append(1, '\0').append(contents);
}

// What names no file may be a mistyped key, so it is not repeated.
std::string read_key_file(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    fail(ErrorKind::invalid, "OPREG_REMOTE_KEY is neither a signing key nor the path of a file");
  }
  if ((status.st_mode & 0077U) != 0) {
    fail(ErrorKind::invalid, "the signing key {0} is open to other users\n  fix     chmod 600 {0}",
         path);
  }
  return read_file(path, 4096).value_or("");
}

}  // namespace

std::string to_string(const PublicKey& key) { return spell(public_prefix, key); }

SigningKey::SigningKey(const Seed& seed) {
  crypto_sign_seed_keypair(public_.data(), secret_.data(), seed.data());
}

SigningKey SigningKey::create(const std::string& path) {
  Seed seed{};
  randombytes_buf(seed.data(), seed.size());
  const std::string text = spell(secret_prefix, seed) + '\n';
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) fail_with_errno("create", path);
  if (::write(file.get(), text.data(), text.size()) != std::ssize(text) ||
      ::fsync(file.get()) != 0) {
    ::unlink(path.c_str());
    fail_with_errno("write", path);
  }
  return SigningKey(seed);
}

SigningKey SigningKey::from_environment() {
  std::string text(trim(environment("OPREG_REMOTE_KEY")));
  if (text.empty()) {
    fail(ErrorKind::invalid,
         "a push needs a signing key, and OPREG_REMOTE_KEY is not set\n"
         "  fix     opreg remote keygen FILE, then set OPREG_REMOTE_KEY=FILE");
  }
  if (!text.starts_with(secret_prefix)) text = read_key_file(typed_path(text));
  if (const auto seed = parse(secret_prefix, trim(without_bom(text)))) return SigningKey(*seed);
  fail(ErrorKind::invalid,
       "OPREG_REMOTE_KEY gives no whole key as `opreg remote keygen` writes it");
}

std::string SigningKey::seal(std::string_view name, std::string_view contents) const {
  const std::string message = signed_message(name, contents);
  std::array<unsigned char, crypto_sign_BYTES> signature{};
  crypto_sign_detached(signature.data(), nullptr, data_of(message), message.size(), secret_.data());
  return std::string(magic)
      .append(public_.begin(), public_.end())
      .append(signature.begin(), signature.end())
      .append(contents);
}

std::vector<PublicKey> trusted_keys() {
  const std::string list = environment("OPREG_REMOTE_TRUST");
  std::vector<PublicKey> keys;
  for (const std::string_view word : split(list, ",:; \t\r\n")) {
    const auto key = parse(public_prefix, word);
    if (!key) {
      fail(ErrorKind::invalid, "item {} of OPREG_REMOTE_TRUST is {}", keys.size() + 1,
           word.starts_with(secret_prefix) ? "a signing key, which must stay secret"
                                           : "not a public key as `opreg remote keygen` prints it");
    }
    keys.push_back(*key);
  }
  if (keys.empty()) fail(ErrorKind::invalid, "OPREG_REMOTE_TRUST names no key to trust");
  return keys;
}

std::string_view unseal(std::string_view name, std::string_view envelope,
                        const std::vector<PublicKey>& trusted) {
  if (!envelope.starts_with(magic)) fail(ErrorKind::failed, "it is not signed");
  if (envelope.size() < envelope_overhead) fail(ErrorKind::failed, "it is cut short");
  PublicKey signer{};
  std::ranges::copy(envelope.substr(magic.size(), signer.size()), signer.begin());
  if (std::ranges::count(trusted, signer) == 0) {
    fail(ErrorKind::failed, "it names the signer {}, which is not in OPREG_REMOTE_TRUST",
         to_string(signer));
  }
  const std::string_view signature = envelope.substr(magic.size() + signer.size());
  const std::string_view contents = envelope.substr(envelope_overhead);
  const std::string message = signed_message(name, contents);
  if (crypto_sign_verify_detached(data_of(signature), data_of(message), message.size(),
                                  signer.data()) != 0) {
    fail(ErrorKind::failed, "its signature is wrong: it was changed, cut or renamed");
  }
  return contents;
}

std::string sha256_hex(std::string_view bytes) {
  std::array<unsigned char, crypto_hash_sha256_BYTES> hash{};
  crypto_hash_sha256(hash.data(), data_of(bytes), bytes.size());
  return fmt::format("{:02x}", fmt::join(hash, ""));
}

}  // namespace opreg
