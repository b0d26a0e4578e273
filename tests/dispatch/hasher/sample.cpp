// Two kernels in one file, for `check` to compile with one macro or another changed, as C++ and as
// CUDA.

#ifndef OWN
#define OWN 1.25F
#endif
#ifndef HELPER
#define HELPER 3
#endif
#ifndef NEIGHBOUR
#define NEIGHBOUR 7.5F
#endif

#ifdef __CUDACC__
#define KERNEL __global__
#define CALLED __device__ __noinline__
#define RUN(kernel) kernel<<<1, 1>>>
#else
#define KERNEL __attribute__((noinline))
#define CALLED __attribute__((noinline))
#define RUN(kernel) kernel
#endif

namespace abba {

struct Queue {};

namespace cpu {

#ifdef NEWCOMER
KERNEL void square(float* x) { x[2] = x[0] * x[1] + 0.375F; }
void newcomer(float* x, Queue /*queue*/) { RUN(square)(x); }
#endif

KERNEL void shift(float* x) { *x += NEIGHBOUR; }
void neighbour(float* x, Queue /*queue*/) { RUN(shift)(x); }

CALLED float pick(const float* x) { return x[HELPER]; }
KERNEL void scale(float* x) { *x = pick(x) * OWN; }
void watched(float* x, Queue /*queue*/) { RUN(scale)(x); }

}  // namespace cpu
}  // namespace abba
