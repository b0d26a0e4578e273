// Under ABBA_WAIT_FOR_GRAPHS=1, the tests wait for each graph that they launch.
//
// Racecheck keeps a launch's accesses in host memory, some GB for each step, until its stream is
// synchronized. Neither its --force-synchronization-limit nor CUDA_LAUNCH_BLOCKING does that for a
// graph. The linker's --wrap leads the calls here, so that no timed program has the switch.

#include <cuda_runtime_api.h>

#include "tests/support/gpu.hpp"

extern "C" cudaError_t __real_cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream);

extern "C" cudaError_t __wrap_cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  const cudaError_t status = __real_cudaGraphLaunch(graph, stream);
  if (status != cudaSuccess || !abba::test::switched_on("ABBA_WAIT_FOR_GRAPHS")) return status;
  return cudaStreamSynchronize(stream);
}
