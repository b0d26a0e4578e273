#pragma once

#include <map>
#include <string>
#include <string_view>

namespace abba {

// A hash of a variant's name, its parameters and the machine code of `sources`, which have spaces
// between them. Each is a kernel function with all that it reaches, as "cpu::norm_tree"; one
// encoding's instance of it, by number, as "cuda::tiled_direct<3>"; or a whole file under kernels/.
std::string fingerprint_of(std::string_view sources, std::string_view name,
                           const std::map<std::string, int>& parameters = {});

// Whether this build has such a source.
bool has_code(std::string_view source);

}  // namespace abba
