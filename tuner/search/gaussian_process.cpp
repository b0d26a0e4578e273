#include "tuner/search/gaussian_process.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numbers>

namespace abba::tuner {
namespace {

using Matrix = Eigen::MatrixXf;
using Vector = Eigen::VectorXf;

// Before any evidence, the features share this weight equally.
constexpr double kTotalWeight = 3;
constexpr double kPriorNoise = 0.02;
// Keeps the covariance positive definite in single precision.
constexpr double kLeastNoise = 1e-3;
// Keeps products of correlations clear of denormal numbers, which are slow.
constexpr float kLeastExponent = -20;
constexpr int kLearningSteps = 6;
constexpr double kFirstStep = 0.3;

// A row for each variant.
Matrix points_of(const VariantCoordinates& space, std::span<const size_t> variants) {
  Matrix points(variants.size(), space.features());
  for (Eigen::Index feature = 0; feature < points.cols(); ++feature) {
    for (Eigen::Index i = 0; i < points.rows(); ++i) {
      points(i, feature) = space.coordinate(variants[i], feature);
    }
  }
  return points;
}

auto differences(const Matrix& points, Eigen::Index feature, float coordinate) {
  return (points.col(feature).array() - coordinate).abs().min(1.0F);
}

Matrix correlations(const Matrix& rows, const Matrix& columns, std::span<const double> settings) {
  Matrix exponents = Matrix::Zero(rows.rows(), columns.rows());
  for (Eigen::Index feature = 0; feature < rows.cols(); ++feature) {
    const auto weight = static_cast<float>(std::exp(settings[feature]));
    for (Eigen::Index j = 0; j < columns.rows(); ++j) {
      exponents.col(j).array() -= weight * differences(rows, feature, columns(j, feature));
    }
  }
  return exponents.array().max(kLeastExponent).exp();
}

// The process conditioned on the evidence, with the likeliest mean and variance.
struct Posterior {
  Posterior(const Matrix& points, std::span<const double> scores, std::span<const double> settings)
      : correlation(correlations(points, points, settings)) {
    const Eigen::Index count = points.rows();
    const auto noise = static_cast<float>(kLeastNoise + std::exp(settings.back()));
    factor.compute(correlation + noise * Matrix::Identity(count, count));
    const Vector values = Eigen::Map<const Eigen::VectorXd>(scores.data(), count).cast<float>();
    const Vector shares = factor.solve(Vector::Ones(count));
    mean = shares.dot(values) / shares.sum();
    const Vector residuals = values.array() - mean;
    coefficients = factor.solve(residuals);
    variance = std::max(residuals.dot(coefficients) / static_cast<float>(count), 1e-12F);
  }

  Matrix correlation;
  Eigen::LLT<Matrix> factor;
  Vector coefficients;
  float mean = 0, variance = 0;
};

// Of the log marginal likelihood, by each setting.
std::vector<double> gradient(const Matrix& points, std::span<const double> scores,
                             std::span<const double> settings) {
  const Posterior posterior(points, scores, settings);
  const Eigen::Index count = points.rows();
  Matrix surprise = -posterior.factor.solve(Matrix::Identity(count, count));
  surprise.noalias() +=
      posterior.coefficients / posterior.variance * posterior.coefficients.transpose();

  std::vector<double> slopes(settings.size());
  slopes.back() = surprise.trace();
  surprise.array() *= posterior.correlation.array();
  for (Eigen::Index feature = 0; feature < points.cols(); ++feature) {
    for (Eigen::Index j = 0; j < count; ++j) {
      slopes[feature] -=
          (surprise.col(j).array() * differences(points, feature, points(j, feature))).sum();
    }
  }
  for (size_t i = 0; i < slopes.size(); ++i) slopes[i] *= std::exp(settings[i]) / 2;
  return slopes;
}

double expected_excess(double mean, double deviation) {
  const double z = mean / deviation;
  const double density = std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return mean * std::erfc(-z / std::numbers::sqrt2) / 2 + deviation * density;
}

}  // namespace

GaussianProcess::GaussianProcess(const VariantCoordinates& space)
    : space_(space),
      prior_(space.features(), std::log(kTotalWeight / static_cast<double>(space.features()))) {
  prior_.push_back(std::log(kPriorNoise));
  settings_ = prior_;
}

// Steps go by the slope's sign alone, and halve when it turns, so they need no line search.
void GaussianProcess::learn(const Evidence& evidence) {
  const Matrix points = points_of(space_, evidence.variants);
  std::vector<double> steps(settings_.size());
  for (int round = 0; round < kLearningSteps; ++round) {
    const std::vector<double> slopes = gradient(points, evidence.scores, settings_);
    for (size_t i = 0; i < steps.size(); ++i) {
      const double slope = slopes[i] - (settings_[i] - prior_[i]);  // The prior is a unit normal.
      if (round == 0) steps[i] = std::copysign(kFirstStep, slope);
      if (slope * steps[i] < 0) steps[i] /= -2;
      settings_[i] += steps[i];
    }
  }
}

std::vector<double> GaussianProcess::expected_improvements(
    const Evidence& evidence, std::span<const size_t> candidates) const {
  const Matrix points = points_of(space_, evidence.variants);
  const Posterior posterior(points, evidence.scores, settings_);
  Matrix cross = correlations(points, points_of(space_, candidates), settings_);
  const Vector means = cross.transpose() * posterior.coefficients;
  posterior.factor.matrixL().solveInPlace(cross);

  const double best = std::ranges::max(evidence.scores);
  std::vector<double> improvements;
  for (Eigen::Index i = 0; i < cross.cols(); ++i) {
    const double unexplained = std::max(1.0 - cross.col(i).squaredNorm(), kLeastNoise);
    improvements.push_back(expected_excess(posterior.mean + means(i) - best,
                                           std::sqrt(posterior.variance * unexplained)));
  }
  return improvements;
}

}  // namespace abba::tuner
