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
    one.y = row_of(results(), choice);
    kernel_.run(one, {}, kernel_.parameter);
  }

  // All the choices of one expert, as the rows of one product.
  void multiply_expert(int expert) {
    std::vector<int> choices;
    for (int choice = 0; choice < gemv_.choices(); ++choice) {
      if (gemv_.chosen[choice] == expert) choices.push_back(choice);
    }
    if (choices.empty()) return;
    const int outputs = gemv_.outputs();
    const int64_t cols = gemv_.weights.cols;
    Gemv all = gemv_of(gemv_, 0, int64_t{expert} * outputs, outputs);
    all.rows = static_cast<int>(choices.size());
    // Floats have room for any type.
    std::vector<float> x(all.rows * cols);
    std::vector<float> y(int64_t{all.rows} * outputs);
    std::vector<float> gate;
    const Output gathered{x.data(), gemv_.x.type, cols};
    for (int row = 0; row < all.rows; ++row) {
      std::memcpy(row_of(gathered, row).data, gemv_.x_of(choices[row]).data,
                  cols * size_of(gathered.type));
      if (gemv_.gate == nullptr) continue;
      const float* own = gemv_.gate + int64_t{choices[row]} * outputs;
      gate.insert(gate.end(), own, own + outputs);
    }
    all.x = gathered;
    all.y = {y.data(), results().type, outputs};
    if (gemv_.gate != nullptr) all.gate = gate.data();
    kernel_.run(all, {}, kernel_.parameter);
    for (int row = 0; row < all.rows; ++row) {
      std::memcpy(row_of(results(), choices[row]).data, row_of(all.y, row).data,
                  int64_t{outputs} * size_of(all.y.type));
    }
  }

  // After every choice has been multiplied.
  void finish() const {
    for (int row = 0; gemv_.summed() && row < gemv_.rows; ++row) store_sum(row);
  }

 private:
  // A row for each choice.
  Output results() {
    return gemv_.summed() ? Output{terms_.data(), Scalar::f32, gemv_.outputs()} : gemv_.y;
  }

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

// A GEMV inside the threads' loop stays on its own thread.
void multiply_by_expert(const ExpertGemv& gemv, Queue /*queue*/, GemvKernel kernel) {
  Products products(gemv, kernel);
#pragma omp parallel for schedule(dynamic)
  for (int expert = 0; expert < gemv.experts; ++expert) products.multiply_expert(expert);
  products.finish();
}

}  // namespace abba::cpu
