#include "decode/run/executable.hpp"

#ifdef ABBA_HAS_CUDA
#include "kernels/common/cuda_error.hpp"
#endif

namespace abba::decode {
namespace {

#ifdef ABBA_HAS_CUDA

using Graph = std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)>;

Graph record(const Schedule& schedule, const std::function<void(const Task&)>& capture) {
  cudaStream_t stream = cuda::stream_of(schedule.queue);
  cudaGraph_t graph = nullptr;
  ABBA_CUDA(cudaStreamBeginCapture, stream, cudaStreamCaptureModeThreadLocal);
  try {
    for (const Task& task : schedule.tasks) capture(task);
  } catch (...) {
    // A stream left capturing would fail every later call.
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    throw;
  }
  ABBA_CUDA(cudaStreamEndCapture, stream, &graph);
  return {graph, cudaGraphDestroy};
}

std::function<void()> instantiate(const Graph& graph, cudaStream_t stream) {
  cudaGraphExec_t raw = nullptr;
  ABBA_CUDA(cudaGraphInstantiate, &raw, graph.get(), 0);
  const std::shared_ptr<CUgraphExec_st> executable(raw, cudaGraphExecDestroy);
  ABBA_CUDA(cudaGraphUpload, raw, stream);
  return [executable, stream] { ABBA_CUDA(cudaGraphLaunch, executable.get(), stream); };
}

#endif

}  // namespace

std::function<void()> executable_of(
    const Schedule& schedule, [[maybe_unused]] const std::function<void(const Task&)>& capture) {
#ifdef ABBA_HAS_CUDA
  if (schedule.queue.stream != nullptr) {
    return instantiate(record(schedule, capture), cuda::stream_of(schedule.queue));
  }
#endif
  return [&schedule] {
    for (const Task& task : schedule.tasks) task.run({});
  };
}

}  // namespace abba::decode
