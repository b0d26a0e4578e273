#include "variants/checks/array.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "variants/checks/text.hpp"

namespace abba::checks {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kUnwritten = 1e38;

template <class Id>
double load_id(const std::byte* data, int64_t index) {
  Id id = 0;
  std::memcpy(&id, data + index * sizeof id, sizeof id);
  return static_cast<double>(id);
}

double load(const std::byte* data, Element type, int64_t index) {
  if (const Scalar* scalar = std::get_if<Scalar>(&type)) return load_scalar(data, *scalar, index);
  return type == Element(IdType::i32) ? load_id<int32_t>(data, index)
                                      : load_id<int64_t>(data, index);
}

double share_of_tolerance(double got, reference::Bounded expected) {
  if (got == expected.value) return 0;
  const double share = std::abs(got - expected.value) / expected.error;
  return std::isnan(share) || std::abs(got) > kUnwritten ? kInfinity : share;
}

}  // namespace

int size_of(Element type) {
  if (const Scalar* scalar = std::get_if<Scalar>(&type)) return abba::size_of(*scalar);
  return type == Element(IdType::i32) ? 4 : 8;
}

void Finding::merge(const Finding& other) {
  used = std::max(used, other.used);
  if (failure.empty()) failure = other.failure;
}

Finding broken(std::string failure) { return {kInfinity, std::move(failure)}; }

void Array::set(int64_t index, float value) {
  store_scalar(pattern.data(), std::get<Scalar>(type), index, value);
}

void Array::set_id(int64_t index, int64_t id) {
  std::memcpy(&pattern[index * size_of(type)], &id, size_of(type));  // little-endian
}

Finding Array::judge(int item, std::span<const std::byte> got) const {
  const int64_t size = size_of(type);
  Bytes allowed(pattern.begin() + item * bytes, pattern.begin() + (item + 1) * bytes);
  Finding finding;
  int64_t wrong = 0;
  int64_t last_wrong = 0;
  for (const Region& region : regions.at(item)) {
    std::ranges::copy(got.subspan(region.first * size, region.count * size),
                      allowed.begin() + region.first * size);
    auto expected = region.expected.begin();
    for (int64_t i = region.first; i < region.first + region.count; ++i) {
      const double value = load(got.data(), type, i);
      const double share = share_of_tolerance(value, *expected);
      finding.used = std::max(finding.used, share);
      if (share > 1) last_wrong = i;
      if (share > 1 && wrong++ == 0) {
        const bool untouched =
            std::memcmp(&got[i * size], &pattern[item * bytes + i * size], size) == 0;
        finding.failure = untouched ? text("element ", i, " was not written")
                                    : text("element ", i, " is ", value, ", not ", expected->value,
                                           " +- ", expected->error);
      }
      if (++expected == region.expected.end()) expected = region.expected.begin();
    }
  }
  if (wrong > 1)
    finding.failure += text(" (", wrong, " are wrong, up to element ", last_wrong, ")");
  const std::string stray = difference(got, allowed);
  if (!stray.empty()) finding.merge(broken("a stray write: " + stray));
  return finding;
}

std::string Array::difference(std::span<const std::byte> got,
                              std::span<const std::byte> wanted) const {
  if (got.empty() || std::memcmp(got.data(), wanted.data(), got.size()) == 0) return {};
  const int64_t index = (std::ranges::mismatch(got, wanted).in1 - got.begin()) / size_of(type);
  return text("element ", index, " is ", load(got.data(), type, index), ", not ",
              load(wanted.data(), type, index));
}

}  // namespace abba::checks
