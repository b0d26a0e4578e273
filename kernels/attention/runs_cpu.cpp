// Attention on the CPU with a row's keys cut into runs. A task is one run for every head, so it
// reads whole slots of the pool, and the threads get even shares whatever the number of heads.

#include <omp.h>

#include <algorithm>
#include <vector>

#include "kernels/attention/cpu.hpp"

// After highway.h.
#include <hwy/contrib/math/math-inl.h>

namespace abba::cpu {
namespace {

constexpr int kTile = kPageSlots;  // keys that are taken at once
constexpr int kShortestRun = 4 * kTile;
constexpr int kChains = 8;     // independent sums in flight
constexpr int kMostHeads = 4;  // that share one widening of a key or a value
constexpr float kNoScore = -1e30F;

// One head's share of one run: its weighted values, not yet divided by `total`.
struct Share {
  float largest = 0;
  float total = 0;
};

// One KV head's keys or values. Past the end of a run the last one repeats.
struct Tile {
  const uint16_t* const* slots;
  int count;
  int64_t first;  // element of a slot

  [[nodiscard]] Vector at(int key, int64_t i) const {
    return load_as<Scalar::bf16>(slots[key], first + i);
  }
};

class Row {
 public:
  Row(const Attention& attention, int row, int most_runs)
      : attention_(attention),
        row_(row),
        dim_(attention.pool.head_dim),
        width_(attention.heads * dim_),
        end_(attention.batch.position(row) + 1),
        oldest_(attention.first_key(end_ - 1)),
        length_(std::max(kShortestRun, round_up(ceil_div(end_ - oldest_, most_runs), kTile))),
        q_(width_),
        sums_(runs() * width_),
        shares_(int64_t{runs()} * attention.heads) {
    load_row({attention.q + row * width_, Scalar::bf16}, static_cast<int>(width_), q_.data());
  }

  [[nodiscard]] int runs() const { return ceil_div(end_ - oldest_, length_); }

  // Each tile asks for the next one's memory: more keys, then the values, then the keys of the
  // run that is `step` further on.
  void attend(int64_t run, int step) {
    const int first = oldest_ + static_cast<int>(run) * length_;
    const int keys = std::min(length_, end_ - first);
    const int values = attention_.pool.value_offset();
    const int64_t stride = round_up(keys, kTile);
    std::vector<float> scores(attention_.heads * stride);
    for_each_tile(first, keys, 0, page_ahead(first, values),
                  [&]<int kHeads>(int64_t head, int at, Tile tile, Lookahead& ahead) {
                    score<kHeads>(&q_[head * dim_], tile, &scores[head * stride + at], stride,
                                  ahead);
                  });
    for (int64_t head = 0; head < attention_.heads; ++head) {
      const std::span own(&scores[head * stride], stride);
      std::fill(own.begin() + keys, own.end(), kNoScore);
      shares_[run * attention_.heads + head] = exponentiate(own);
    }
    for_each_tile(first, keys, values, page_ahead(first + int64_t{step} * length_, 0),
                  [&]<int kHeads>(int64_t head, int at, Tile tile, Lookahead& ahead) {
                    weigh<kHeads>(&scores[head * stride + at], stride, tile,
                                  &sums_[run * width_ + head * dim_], ahead);
                  });
  }

  void merge(int64_t head) const {
    const auto share = [&](int64_t run) { return shares_[run * attention_.heads + head]; };
    float largest = kNoScore;
    for (int run = 0; run < runs(); ++run) largest = std::max(largest, share(run).largest);
    float out[kMaxHeadDim];
    std::fill_n(out, dim_, 0.0F);
    float sum = 0;
    for (int run = 0; run < runs(); ++run) {
      const float weight = std::exp(share(run).largest - largest);
      sum = std::fma(weight, share(run).total, sum);
      const float* part = &sums_[run * width_ + head * dim_];
      for (int i = 0; i < dim_; i += kLanes) {
        store(hn::MulAdd(splat(weight), load(part + i), load(out + i)), out + i);
      }
    }
    for (int i = 0; i < dim_; ++i) out[i] /= sum;
    store_head(attention_, row_, head, out);
  }

 private:
  [[nodiscard]] const uint16_t* slot(int key, int plane) const {
    const int page = attention_.batch.pages_of(row_)[key / kPageSlots];
    return attention_.pool.key(page, attention_.layer, key, 0) + plane;
  }

  // The page in which the tile that starts at `key` ends.
  [[nodiscard]] Lookahead page_ahead(int64_t key, int plane) const {
    if (key >= end_) return {nullptr, 0};
    const int last = std::min(static_cast<int>(key) + kTile, end_) - 1;
    return {slot(last - last % kPageSlots, plane),
            int64_t{attention_.pool.value_offset()} * size_of(Scalar::bf16)};
  }

  // Calls `use` with each tile of keys or values, for a few of the heads that share it at a time.
  template <class Use>
  void for_each_tile(int first, int keys, int plane, Lookahead afterwards, const Use& use) const {
    const int group = attention_.heads / attention_.pool.kv_heads;
    for (int at = 0; at < keys; at += kTile) {
      const uint16_t* slots[kTile];
      for (int i = 0; i < kTile; ++i) slots[i] = slot(first + std::min(at + i, keys - 1), plane);
      Lookahead ahead = at + kTile < keys ? page_ahead(first + at + kTile, plane) : afterwards;
      for (int head = 0, count = 0; head < attention_.heads; head += count) {
        const Tile tile{slots, std::min(kTile, keys - at), head / group * dim_};
        const int left = group - head % group;
        count = ceil_div(left, ceil_div(left, kMostHeads));
        switch (count) {
          case 1: use.template operator()<1>(head, at, tile, ahead); break;
          case 2: use.template operator()<2>(head, at, tile, ahead); break;
          case 3: use.template operator()<3>(head, at, tile, ahead); break;
          default: use.template operator()<kMostHeads>(head, at, tile, ahead);
        }
      }
    }
  }

  template <int kHeads>
  void score(const float* q, Tile tile, float* scores, int64_t stride, Lookahead& ahead) const {
    constexpr int kKeys = kHeads > 2 ? 2 : 4;
    const int64_t dim = dim_;
    Lookahead local = ahead;  // to stay in registers
    for (int key = 0; key < kTile; key += kKeys) {
      Vector sums[kHeads * kKeys];
      for (Vector& sum : sums) sum = zeros();
      for (int64_t i = 0; i < dim; i += kLanes) {
        local.advance();
#pragma GCC unroll 4
        for (int j = 0; j < kKeys; ++j) {
          const Vector part = tile.at(key + j, i);
#pragma GCC unroll 4
          for (int h = 0; h < kHeads; ++h) {
            sums[h * kKeys + j] = hn::MulAdd(load(q + h * dim + i), part, sums[h * kKeys + j]);
          }
        }
      }
#pragma GCC unroll 8
      for (int j = 0; j < kHeads * kKeys; ++j) {
        scores[j / kKeys * stride + key + j % kKeys] = total(sums[j]) * attention_.scale;
      }
    }
    ahead = local;
  }

  static Share exponentiate(std::span<float> scores) {
    Vector top = splat(kNoScore);
    for (size_t i = 0; i < scores.size(); i += kLanes) top = hn::Max(top, load(&scores[i]));
    top = hn::MaxOfLanes(Floats(), top);
    Vector sum = zeros();
    for (size_t i = 0; i < scores.size(); i += kLanes) {
      const Vector score = hn::Sub(load(&scores[i]), top);
      // Highway's Exp turns NaN into 0; the product brings it back.
      const Vector weight = hn::MulAdd(score, zeros(), hn::Exp(Floats(), score));
      store(weight, &scores[i]);
      sum = hn::Add(sum, weight);
    }
    return {hn::GetLane(top), total(sum)};
  }

  template <int kHeads, int kVectors>
  void weigh_columns(const float* weights, int64_t stride, Tile tile, int64_t first, float* out,
                     Lookahead& ahead) const {
    const int64_t dim = dim_;
    const auto place = [&](int64_t j) {
      return out + j / kVectors * dim + first + j % kVectors * kLanes;
    };
    Lookahead local = ahead;  // to stay in registers
    Vector sums[kHeads * kVectors];
#pragma GCC unroll 8
    for (int j = 0; j < kHeads * kVectors; ++j) sums[j] = load(place(j));
#pragma GCC unroll 1
    for (int key = 0; key < tile.count; ++key) {
#pragma GCC unroll 8
      for (int64_t j = 0; j < kVectors; ++j) {
        if (j % 4 == 0) local.advance();
        const Vector part = tile.at(key, first + j * kLanes);
#pragma GCC unroll 4
        for (int64_t h = 0; h < kHeads; ++h) {
          Vector& sum = sums[h * kVectors + j];
          sum = hn::MulAdd(splat(weights[h * stride + key]), part, sum);
        }
      }
    }
#pragma GCC unroll 8
    for (int j = 0; j < kHeads * kVectors; ++j) store(sums[j], place(j));
    ahead = local;
  }

  template <int kHeads>
  void weigh(const float* weights, int64_t stride, Tile tile, float* out, Lookahead& ahead) const {
    constexpr int kVectors = kChains / kHeads;
    constexpr int kWide = kVectors * kLanes;
    int i = 0;
    for (; i + kWide <= dim_; i += kWide) {
      weigh_columns<kHeads, kVectors>(weights, stride, tile, i, out, ahead);
    }
    for (; i < dim_; i += kLanes) weigh_columns<kHeads, 1>(weights, stride, tile, i, out, ahead);
  }

  const Attention& attention_;
  int row_;
  int64_t dim_, width_;
  int end_, oldest_, length_;
  std::vector<float> q_, sums_;
  std::vector<Share> shares_;
};

}  // namespace

void attention_runs(const Attention& attention, Queue /*queue*/, int splits) {
  check_rows(attention);
  require_within(splits, 1, kMaxSplits, "splits");
  const int rows = attention.batch.rows();
  if (rows == 1) {
    Row row(attention, 0, splits);
#pragma omp parallel if (row.runs() > 1)
    {
#pragma omp for schedule(static, 1)
      for (int run = 0; run < row.runs(); ++run) row.attend(run, omp_get_num_threads());
#pragma omp for schedule(static) nowait
      for (int head = 0; head < attention.heads; ++head) row.merge(head);
    }
    return;
  }
#pragma omp parallel for schedule(dynamic)
  for (int index = 0; index < rows; ++index) {
    Row row(attention, index, splits);
    for (int run = 0; run < row.runs(); ++run) row.attend(run, 1);
    for (int head = 0; head < attention.heads; ++head) row.merge(head);
  }
}

}  // namespace abba::cpu
