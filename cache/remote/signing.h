#pragma once

#include <sodium.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

// The envelope, format 1:
//   "opreg-s1"
//   the signer's Ed25519 public key, 32 bytes
//   the signature, 64 bytes, of: "opreg-s1", the object's name, a zero byte, the contents
//   the contents
namespace opreg {

using PublicKey = std::array<unsigned char, crypto_sign_PUBLICKEYBYTES>;

inline constexpr std::size_t envelope_overhead = 8 + crypto_sign_PUBLICKEYBYTES + crypto_sign_BYTES;

std::string to_string(const PublicKey& key);

class SigningKey {
 public:
  // Writes a new one to a file that only its owner can read, and never over another.
  static SigningKey create(const std::string& path);
  static SigningKey from_environment();

  const PublicKey& public_key() const { return public_; }
  std::string seal(std::string_view name, std::string_view contents) const;

 private:
  using Seed = std::array<unsigned char, crypto_sign_SEEDBYTES>;

  explicit SigningKey(const Seed& seed);

  PublicKey public_{};
  std::array<unsigned char, crypto_sign_SECRETKEYBYTES> secret_{};
};

// OPREG_REMOTE_TRUST. Throws where it names none.
std::vector<PublicKey> trusted_keys();

// The contents. Throws unless a trusted key signed these very bytes for this name.
std::string_view unseal(std::string_view name, std::string_view envelope,
                        const std::vector<PublicKey>& trusted);

std::string sha256_hex(std::string_view bytes);

}  // namespace opreg
