// A norm with one fault for each value of FAULT but 0. It is copied to a .cu or a .cpp file.

/* abba {
  "operation": "rms",
  "model": "bonsai-mini",
  "parameters": {"FAULT": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]}
} */

enum Fault {
  kNone,
  kWrong,
  kNan,
  kOutOfBounds,
  kDependsOnBatch,
  kHangs,
  kChangesInput,
  kKeepsResult,
  kWritesPart,
  kOutsideStream,
  kCachesByContent,
  kSkipsWrittenOutput,
  kDoesNotCompile,
  kCannotRun
};
static_assert(FAULT != kDoesNotCompile);

#ifdef __CUDACC__
#define ON_DEVICE __device__
#else
#define ON_DEVICE
#include <cstdlib>
#include <thread>
#endif

ON_DEVICE float kept_inverse, kept_sample;

ON_DEVICE void normalize(const Arguments& a, int row) {
  const XType* x = a.x + row * a.x_stride;
  YType* y = a.y + row * a.y_stride;
  if (FAULT == kSkipsWrittenOutput && y[0] == y[0]) return;

  float squares = 0;
  for (int col = 0; col < WIDTH; ++col) squares += x[col] * x[col];
  float inverse = abba::inverse_rms(squares, WIDTH, a.eps);
  if (FAULT == kWrong) inverse *= 1.01F;
  if (FAULT == kDependsOnBatch && a.rows > 1) inverse *= 1.000001F;
  if (FAULT == kKeepsResult) {
    if (kept_inverse == 0) kept_inverse = inverse;
    inverse = kept_inverse;
  }
  if (FAULT == kCachesByContent) {
    if (kept_sample != x[0]) kept_inverse = inverse;
    kept_sample = x[0];
    inverse = kept_inverse;
  }
  const int written = FAULT == kWritesPart ? WIDTH - 1 : WIDTH;
  for (int col = 0; col < written; ++col) y[col] = x[col] * inverse * a.weight[col];
  if (FAULT == kNan) y[3] = NAN;
  if (FAULT == kOutOfBounds && row == a.rows - 1) y[WIDTH] = 1.0F;
  if (FAULT == kChangesInput) const_cast<XType*>(x)[5] = 0;
}

#ifdef __CUDACC__

ABBA_KERNEL void faulty(const Arguments a) {
  if (FAULT != kOutsideStream) abba::await_previous_kernel();
  // It ends by itself, long after the test's limit.
  for (int i = 0; FAULT == kHangs && i < 60'000; ++i) __nanosleep(1'000'000);
  normalize(a, blockIdx.y);
}

ABBA_LAUNCHES({.kernel = "faulty", .threads = FAULT == kCannotRun ? 2048 : 1, .overlaps = true})

#else

void kernel(const Arguments& a) {
  if (FAULT == kCannotRun) std::abort();
  if (FAULT == kHangs) std::this_thread::sleep_for(std::chrono::hours(1));
  const auto work = [a] {
    for (int row = 0; row < a.rows; ++row) normalize(a, row);
  };
  if constexpr (FAULT == kOutsideStream) {
    std::thread(work).detach();
  } else {
    work();
  }
}

#endif
