#pragma once

// One process's kernels, as a file that tuner/workers/kernel_log.cpp reads. A line is one of:
//
//   {"kernel": {...}, "device": "..."}   a kernel in a range, with the protocol's fields
//   KERNEL STREAM START END              a launch: which of those, from 0; times in nanoseconds
//   {"state": "launching"}, "ended"      the first launch; a last flush
//   {"flushed": N}                       the answer to abba's Nth request for a flush
//   {"problem": "..."}
//
// The file is locked while the process lives.

#include <cuda_runtime_api.h>

#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "profiler/activity_buffer.hpp"

namespace abba::inject {

// Any thread may call any method.
class Log {
 public:
  explicit Log(const std::string& folder);
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  void note(const char* key, const nlohmann::json& value);
  void set_devices(std::vector<cudaDeviceProp> devices);

  // Records come later and on other threads, so these remember the range that is open now.
  void on_launch(uint32_t correlation);
  void on_node_created(uint64_t node);
  void on_node_cloned(uint64_t original, uint64_t clone);

  // Takes the buffer over.
  void add_kernels(uint8_t* buffer, size_t valid_bytes);

 private:
  using Range = const std::string*;
  using Key = std::tuple<Range, uint32_t, std::array<int, 3>, std::array<int, 3>,
                         std::array<int, 3>, std::string>;

  Range open_range();
  Range range_of(const profiler::Activity& kernel) const;
  size_t index_of(const profiler::Activity& kernel);
  void queue(const nlohmann::json& line);
  void write_queued();

  std::mutex mutex_;
  int file_ = -1;
  std::string queued_;
  std::vector<cudaDeviceProp> devices_;
  std::set<std::string> ranges_;
  // A graph's launch has any number of records, so its entry can only age out.
  std::unordered_map<uint32_t, Range> launches_, older_launches_;
  std::unordered_map<uint64_t, Range> nodes_;
  std::map<Key, size_t> kernels_;
  size_t recorded_ = 0;
};

}  // namespace abba::inject
