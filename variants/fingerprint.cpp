#include "variants/fingerprint.hpp"

#include <iomanip>
#include <sstream>

#include "kernels/common/random.hpp"

namespace abba {
namespace {

const std::map<std::string_view, uint64_t>& code_hashes() {
  static const std::map<std::string_view, uint64_t> kHashes = {
#include "code_hashes.inc"
  };
  return kHashes;
}

}  // namespace

bool has_code(std::string_view source) { return code_hashes().contains(source); }

std::string fingerprint_of(std::string_view sources, std::string_view name,
                           const std::map<std::string, int>& parameters) {
  std::string launch(name);
  for (const auto& [key, value] : parameters) launch += ' ' + key + '=' + std::to_string(value);
  uint64_t hash = 0;
  std::istringstream paths{std::string(sources)};
  for (std::string path; paths >> path;) hash = random_bits(hash, code_hashes().at(path));
  for (const unsigned char letter : launch) hash = random_bits(hash, letter);
  std::ostringstream text;
  text << std::hex << std::setfill('0') << std::setw(16) << hash;
  return text.str();
}

}  // namespace abba
