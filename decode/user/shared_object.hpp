#pragma once

#include <filesystem>

#include "variants/user/program.hpp"

namespace abba::decode {

// A user's CPU kernel. `image` is the content of the file.
std::unique_ptr<user::Program> load_shared_object(const std::filesystem::path& path,
                                                  std::string_view image);

}  // namespace abba::decode
