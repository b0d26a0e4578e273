// The strips' product for many rows, with their bits. Four rows of weights are unpacked to fp32, a
// stretch of columns at a time, and stay in the nearest cache while all the rows of x pass them.

#include "kernels/gemv/cpu.hpp"
#include "kernels/gemv/unpack_cpu.hpp"
#include "kernels/gemv/unpacked.hpp"

namespace abba::cpu {
namespace {

constexpr int kStrip = 4;       // rows of weights whose sums are in registers
constexpr int kTileRows = 3;    // and rows of x
constexpr int kStretch = 768;   // columns; a whole number of blocks in every encoding
constexpr int kTaskSlots = 32;  // rows of weights that share a stretch of x in the second cache
constexpr int kScaledVectors = Format<Encoding::q8_0>::kWeights / kLanes;

template <class F>
concept Unpackable = Dense<F> || F::kKind == EncodingKind::block;

// A strip's stretch of weights, with each vector's kStrip rows side by side.
struct Unpacked {
  Vector weights[kStretch / kLanes][kStrip];
  Vector scales[kStretch / kLanes / kScaledVectors][kStrip];  // where sums are scaled
};

// All that depends on the encoding.
struct Reader {
  // Columns `first` to `first + count` of the strip that begins at `slot`.
  void (*unpack)(const Gemv& gemv, int slot, int first, int count, Unpacked& to);
  bool arranged;
  bool scales_sums;
};

template <class F>
[[gnu::flatten]] void unpack(const Gemv& gemv, int slot, int first, int count, Unpacked& to) {
  for (int i = 0; i < kStrip; ++i) {
    const Matrix row = row_of_slot<F>(gemv, slot + i);
    const int64_t first_block = first / F::kWeights;
    if constexpr (Dense<F>) {
      for (int col = 0; col < count; col += kLanes) {
        to.weights[col / kLanes][i] = load_as<F::kType>(row.data, first + col);
      }
    } else if constexpr (ScalesSums<F>) {
      for (int block = 0; block < count / F::kWeights; ++block) {
        for (int v = 0; v < kScaledVectors; ++v) {
          to.weights[block * kScaledVectors + v][i] =
              signed_bytes_at(F::codes_at(row, first_block + block) + v * kLanes);
        }
        to.scales[block][i] = splat_as<F::kType>(F::scale_at(row, first_block + block, 0));
      }
    } else {
      const Unpacker<F> unpacker;
      for (int block = 0; block < count / F::kWeights; ++block) {
        typename Unpacker<F>::Block opened;
        Unpacker<F>::open(row, first_block + block, opened);
        for_each_run<F>([&]<int kJ>() {
          const Run run = unpacker.template run<kJ>(opened);
          for (int v = 0; v < kRunVectors; ++v) {
            to.weights[(block * F::kWeights + kJ) / kLanes + v][i] = run[v];
          }
        });
      }
    }
    // The next strip's stretch, which the hardware would not foresee.
    const std::byte* next = F::block_at(row_of_slot<F>(gemv, slot + kStrip + i), first_block);
    for (int byte = 0; byte < count / F::kWeights * F::kBytes; byte += kLineBytes) {
      __builtin_prefetch(next + byte, 0, 2);
    }
  }
}

// The sums of a strip with one row of x. Scaled sums use only the first.
struct Sums {
  Vector of_parity[2][kStrip];
};

template <int kRows>
using Tile = Vector[kRows][kStrip];

// Left to itself, GCC loads a vector again for each use, and the loads become the limit.
[[gnu::always_inline]] inline Vector in_register(Vector value) {
#if HWY_TARGET == HWY_AVX2
  asm("" : "+x"(value.raw));
#endif
  return value;
}

// Multiplies one vector of each row of weights by one of each row of x.
template <int kRows, bool kAdd = true>
[[gnu::always_inline]] inline void multiply(Tile<kRows>& tile, const Vector* weights,
                                            const Vector* x) {
  Vector of_row[kRows];
#pragma GCC unroll 4
  for (int row = 0; row < kRows; ++row) of_row[row] = in_register(x[row]);
#pragma GCC unroll 4
  for (int i = 0; i < kStrip; ++i) {
    const Vector weight = in_register(weights[i]);
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      tile[row][i] =
          kAdd ? hn::MulAdd(weight, of_row[row], tile[row][i]) : hn::Mul(weight, of_row[row]);
    }
  }
}

template <int kRows, class Visit>
[[gnu::always_inline]] inline void for_each_sum(const Visit& visit) {
#pragma GCC unroll 12
  for (int index = 0; index < kRows * kStrip; ++index) visit(index / kStrip, index % kStrip);
}

template <int kRows>
[[gnu::noinline]] void add_stretch(const Unpacked& strip, int vectors, const Vector* x,
                                   Sums* sums) {
  for (int parity = 0; parity < 2; ++parity) {
    Tile<kRows> tile;
    for_each_sum<kRows>([&](int row, int i) { tile[row][i] = sums[row].of_parity[parity][i]; });
    for (int v = parity; v < vectors; v += 2, x += kTileRows) {
      multiply<kRows>(tile, strip.weights[v], x);
    }
    for_each_sum<kRows>([&](int row, int i) { sums[row].of_parity[parity][i] = tile[row][i]; });
  }
}

template <int kRows>
[[gnu::noinline]] void add_scaled_stretch(const Unpacked& strip, int vectors, const Vector* x,
                                          Sums* sums) {
  for (int block = 0; block < vectors / kScaledVectors; ++block) {
    const auto* weights = strip.weights + ptrdiff_t{block} * kScaledVectors;
    Tile<kRows> tile;
    multiply<kRows, false>(tile, weights[0], x);
    x += kTileRows;
#pragma GCC unroll 8
    for (int v = 1; v < kScaledVectors; ++v, x += kTileRows) multiply<kRows>(tile, weights[v], x);
    asm("" ::: "memory");  // The sums stay in memory, since the registers are taken.
    for_each_sum<kRows>([&](int row, int i) {
      Vector& sum = sums[row].of_parity[0][i];
      sum = hn::MulAdd(tile[row][i], strip.scales[block][i], sum);
    });
  }
}

// Rows of x in the order in which a strip reads them, so that they are one stream: by stretch, then
// by kTileRows rows, whose vectors alternate. Unless sums are scaled, the even vectors come first.
class StagedRows {
 public:
  StagedRows(const Gemv& gemv, const Reader& reader, int most_rows)
      : gemv_(gemv),
        reader_(reader),
        room_(round_up(most_rows, kTileRows)),
        vectors_(int64_t{room_} * gemv.weights.cols / kLanes) {}

  void put(int place, int row) {
    Vector stretch[kStretch / kLanes];
    for (int first = 0; first < gemv_.weights.cols; first += kStretch) {
      const int count = vectors_from(first);
      stage_columns(offset(row_of(gemv_.x, row), first), count * kLanes, reader_.arranged, stretch);
      Vector* to = &vectors_[index_of(first, place - place % kTileRows) + place % kTileRows];
      for (int64_t v = 0; v < count; ++v) {
        to[(reader_.scales_sums ? v : v % 2 * count / 2 + v / 2) * kTileRows] = stretch[v];
      }
    }
  }

  // Of the stretch from column `first` on.
  [[nodiscard]] int vectors_from(int first) const {
    return std::min(kStretch, gemv_.weights.cols - first) / kLanes;
  }
  // `place` is a multiple of kTileRows.
  [[nodiscard]] const Vector* at(int first, int place) const {
    return &vectors_[index_of(first, place)];
  }

 private:
  [[nodiscard]] int64_t index_of(int first, int place) const {
    return int64_t{first} / kLanes * room_ + int64_t{place} * vectors_from(first);
  }

  const Gemv& gemv_;
  const Reader& reader_;
  int room_;
  std::vector<Vector> vectors_;
};

// What one thread needs to multiply kTaskSlots rows of weights by the staged rows.
class Task {
 public:
  Task(const Gemv& gemv, const Reader& reader, int most_rows)
      : gemv_(gemv), reader_(reader), sums_(int64_t{kTaskSlots} / kStrip * most_rows) {}

  // `x` has `rows` rows, from `first_row` on.
  void run(int first_slot, const StagedRows& x, int first_row, int rows) {
    const int slots = std::min(kTaskSlots, slot_count(gemv_, gemv_.weights.rows) - first_slot);
    const auto sums_of = [&](int slot, int row) { return &sums_[slot / kStrip * rows + row]; };
    std::fill_n(sums_.begin(), ceil_div(slots, kStrip) * rows, Sums{});
    const auto& add = reader_.scales_sums ? kAddScaled : kAdd;
    for (int first = 0; first < gemv_.weights.cols; first += kStretch) {
      const int vectors = x.vectors_from(first);
      for (int slot = 0; slot < slots; slot += kStrip) {
        reader_.unpack(gemv_, first_slot + slot, first, vectors * kLanes, strip_);
        for (int row = 0; row < rows; row += kTileRows) {
          add[std::min(kTileRows, rows - row) - 1](strip_, vectors, x.at(first, row),
                                                   sums_of(slot, row));
        }
      }
    }
    for (int row = 0; row < rows; ++row) {
      float totals[kTaskSlots];
      for (int slot = 0; slot < slots; slot += kStrip) {
        const auto& [even, odd] = sums_of(slot, row)->of_parity;
        for (int i = 0; i < kStrip; ++i) {
          totals[slot + i] = total(reader_.scales_sums ? even[i] : hn::Add(even[i], odd[i]));
        }
      }
      store_outputs(first_row + row, slot_index(gemv_, first_slot), totals, slots);
    }
  }

 private:
  static constexpr std::array kAdd = {add_stretch<1>, add_stretch<2>, add_stretch<3>};
  static constexpr std::array kAddScaled = {add_scaled_stretch<1>, add_scaled_stretch<2>,
                                            add_scaled_stretch<3>};

  void store_outputs(int row, int first, float* totals, int slots) const {
    const int step = slots_per_output(gemv_);
    for (int i = 0; gemv_.epilogue != Epilogue::none && i < slots / step; ++i) {
      totals[i] = apply_epilogue(gemv_, row, first + i, totals[int64_t{i} * step],
                                 totals[(i + 1) * step - 1]);
    }
    store_row(totals, slots / step, offset(row_of(gemv_.y, row), first));
  }

  const Gemv& gemv_;
  const Reader& reader_;
  std::vector<Sums> sums_;  // [strip][row]
  Unpacked strip_;
};

[[gnu::noinline]] void multiply_unpacked(const Gemv& gemv, const Reader& reader, int most_rows) {
  const int slots = slot_count(gemv, gemv.weights.rows);
  // In equal parts, since each unpacks all the weights.
  most_rows = ceil_div(gemv.rows, ceil_div(gemv.rows, most_rows));
  StagedRows x(gemv, reader, most_rows);
#pragma omp parallel if (worth_threads(gemv))
  {
    Task task(gemv, reader, most_rows);
    for (int first_row = 0; first_row < gemv.rows; first_row += most_rows) {
      const int rows = std::min(most_rows, gemv.rows - first_row);
#pragma omp for schedule(static)
      for (int row = 0; row < rows; ++row) x.put(row, first_row + row);
#pragma omp for schedule(dynamic)
      for (int slot = 0; slot < slots; slot += kTaskSlots) task.run(slot, x, first_row, rows);
    }
  }
}

}  // namespace

template <Encoding kEncoding>
ABBA_PER_FORMAT void gemv_unpacked(const Gemv& gemv, Queue /*queue*/, int rows) {
  using F = Format<kEncoding>;
  multiply_unpacked(gemv, {unpack<F>, Arranged<F>, ScalesSums<F>}, rows);
}

void gemv_unpacked(const Gemv& gemv, Queue queue, int rows) {
  check(gemv, Order::canonical);
  require_multiple(gemv.weights.cols, kUnpackedColumns, "weights.cols");
  require_within(rows, 1, kMaxRows, "rows at a time");
  // So few rows do not repay storing the weights.
  if (gemv.rows < kTileRows) return gemv_strips(gemv, queue, kStrip);
  with_format(gemv.weights.encoding, "weights.encoding",
              [&]<Unpackable F>(F) { gemv_unpacked<F::kEncoding>(gemv, queue, rows); });
}

}  // namespace abba::cpu
