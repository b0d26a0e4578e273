#pragma once

// Seeded arguments for one shape of call, and the results that its reference gives.
//
// A call is a number of items (rows, or sequences), and an item's results depend on it alone. A
// problem holds a few distinct items, and a call of any size repeats them. So the reference is
// small, every output is checked, and equal items must give equal bits wherever they stand.

#include <deque>

#include "variants/call.hpp"
#include "variants/checks/array.hpp"

namespace abba::checks {

// How a problem becomes a call.
struct Arrangement {
  int items = 1;
  int first = 0;  // the distinct item that comes first
  bool unaligned = false;
};

class Problem {
 public:
  // Reads which of `shape`'s pointers are given, and which are equal; never what they point to.
  // Another `seed` gives other values in arrays of the same sizes.
  explicit Problem(const Call& shape, int seed = 0);
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;

  // Its pointers are wherever its arrays were last pointed.
  [[nodiscard]] const Call& call() const { return call_; }
  [[nodiscard]] const std::deque<Array>& arrays() const { return arrays_; }
  [[nodiscard]] int items() const { return items_; }  // of the shape
  [[nodiscard]] int distinct() const { return distinct_; }
  [[nodiscard]] int item_at(const Arrangement& arrangement, int place) const {
    return (arrangement.first + place) % distinct_;
  }

  // Sets the call's counts, and whatever depends on them.
  void arrange(const Arrangement& arrangement);

  // The rest is for each operation's build(), and takes the fields of call() by reference.

  // `count` is the number of items. It becomes the number of distinct ones, at most `period`.
  void repeat(int& count, int period);
  void on_arrange(std::function<void(const Arrangement&)> hook);
  uint64_t next_bits();

  // Poisoned arrays of `elements` in all, or for each item.
  template <class T>
  Array& shared(std::string name, T*& field, Role role, Element type, int64_t elements) {
    return add({std::move(name), role, type}, elements, pointing(field));
  }
  template <class T>
  Array& each(std::string name, T*& field, Role role, Element type, int64_t elements) {
    return add({std::move(name), role, type, 0, true}, elements, pointing(field));
  }

  // Scratch of the size that `call` asks for in each arrangement.
  template <class Operation>
  void scratch(Operation& call, Element type) {
    using Span = decltype(call.scratch);
    Array& array = add({"scratch", Role::scratch, type}, 0, [&call](std::byte* data) {
      call.scratch = Span(reinterpret_cast<typename Span::pointer>(data), scratch_elements(call));
    });
    on_arrange(
        [&](const Arrangement&) { array.bytes = scratch_elements(call) * size_of(array.type); });
  }

  void fill(Array& array, int64_t first, int64_t count, float deviation, float mean = 0);

  // Random rows, `tokens` for each item. Items differ in size: one is small enough for eps to
  // count, and one is 0. A view that is not given stays so.
  void fill_rows(Array& array, int64_t width, int64_t stride, float deviation = 1);
  void input(std::string name, Input& view, int64_t width, int tokens = 1);
  Array& output(std::string name, Output& view, int tokens = 1);

  // Random fp32 weights, where `field` is given.
  void weights(std::string name, const float*& field, int64_t count, float deviation, float mean);

  // A random canonical matrix whose rows repeat. Gives the rows of one period, which are all that
  // the host holds.
  int matrix(const std::string& name, Matrix& matrix, float deviation);

 private:
  template <class T>
  static std::function<void(std::byte*)> pointing(T*& field) {
    return [&field](std::byte* data) { field = reinterpret_cast<T*>(data); };
  }
  Array& add(Array array, int64_t elements, std::function<void(std::byte*)> point);

  Call call_;
  int items_ = 1;
  int distinct_ = 1;
  uint64_t draws_ = 0;
  std::deque<Array> arrays_;
  std::vector<std::function<void(const Arrangement&)>> hooks_;
};

// Gives an output its packed reference values, for rows of `width` that are `stride` apart. Where
// the reference has fewer values a row, they repeat along it.
void expect_rows(Array& array, const reference::Values& values, int64_t width, int64_t stride);

// The periods are primes, so that they divide no tile, strip or block of a kernel.
inline constexpr int kRowPeriod = 7;

void build(Problem& problem, Gemv& gemv);
void build(Problem& problem, Norm& norm);
void build(Problem& problem, GatedNorm& norm);
void build(Problem& problem, Embed& embed);
void build(Problem& problem, Translate& translate);
void build(Problem& problem, PoolWrite& write);
void build(Problem& problem, Attention& attention);
void build(Problem& problem, DeltaNet& net);
void build(Problem& problem, Sample& sample);
void build(Problem& problem, Route& route);
void build(Problem& problem, ExpertGemv& gemv);

// How many different experts the problem of this shape chooses.
int experts_read(const ExpertGemv& shape);

}  // namespace abba::checks
