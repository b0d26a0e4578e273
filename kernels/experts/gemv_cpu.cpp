#include <vector>

#include "kernels/common/require.hpp"
#include "kernels/common/simd.hpp"
#include "kernels/experts/choice.hpp"

namespace abba::cpu {
namespace {

class Products {
 public:
  Products(const ExpertGemv& gemv, GemvKernel kernel) : gemv_(gemv), kernel_(kernel) {
    check(gemv, Order::canonical);
    for (int choice = 0; choice < gemv.choices(); ++choice) {
      require_within(gemv.chosen[choice], 0, gemv.experts - 1, "chosen");
    }
    if (gemv.summed()) terms_.resize(int64_t{gemv.choices()} * gemv.outputs());
  }

  void multiply(int choice) {
    const int outputs = gemv_.outputs();
    Gemv one = gemv_of(gemv_, choice, int64_t{gemv_.chosen[choice]} * outputs, outputs);
    one.y = row_of(gemv_.summed() ? Output{terms_.data(), Scalar::f32, outputs} : gemv_.y, choice);
    kernel_.run(one, {}, kernel_.parameter);
  }

  // After every choice has been multiplied.
  void finish() const {
    for (int row = 0; gemv_.summed() && row < gemv_.rows; ++row) store_sum(row);
  }

 private:
  void store_sum(int row) const {
    const int outputs = gemv_.outputs();
    std::vector<float> sum(outputs);
    const auto add = [&](float share, const float* term) {
      for (int i = 0; i < outputs; ++i) sum[i] = std::fma(share, term[i], sum[i]);
    };
    for (int choice = row * gemv_.used; choice < (row + 1) * gemv_.used; ++choice) {
      add(gemv_.shares[choice], &terms_[int64_t{choice} * outputs]);
    }
    if (gemv_.shared.data != nullptr) {
      std::vector<float> shared(outputs);
      load_row(row_of(gemv_.shared, row), outputs, shared.data());
      add(gemv_.shared_share[row], shared.data());
    }
    store_row(sum.data(), outputs, row_of(gemv_.y, row));
  }

  const ExpertGemv& gemv_;
  GemvKernel kernel_;
  std::vector<float> terms_;  // [choice][output]
};

}  // namespace

void multiply_by_choice(const ExpertGemv& gemv, Queue /*queue*/, GemvKernel kernel) {
  Products products(gemv, kernel);
  for (int choice = 0; choice < gemv.choices(); ++choice) products.multiply(choice);
  products.finish();
}

// A GEMV inside the threads' loop stays on its own thread, and finds its weights in that cache.
void multiply_by_expert(const ExpertGemv& gemv, Queue /*queue*/, GemvKernel kernel) {
  Products products(gemv, kernel);
#pragma omp parallel for schedule(dynamic)
  for (int expert = 0; expert < gemv.experts; ++expert) {
    for (int choice = 0; choice < gemv.choices(); ++choice) {
      if (gemv.chosen[choice] == expert) products.multiply(choice);
    }
  }
  products.finish();
}

}  // namespace abba::cpu
