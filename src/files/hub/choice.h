#pragma once

// Which of a repository's files make up the GGUF model that a user asks for.

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace quern {

/// Paths within a repository.
using FileNames = std::set<std::string>;

/// The types of the GGUF models among `files`, with the file's name for one that states no type. Companion files, such
/// as vision projectors, are no models.
std::set<std::string> gguf_types(const FileNames& files);

/// The model of the type `quant`, in any case. If that is empty: Q4_K_M, or else the next best that Quern reads.
std::optional<std::string> choose_gguf(const FileNames& files, std::string_view quant);

/// All parts, in order, if `file` is named NAME-0000N-of-0000M.gguf, and otherwise the file alone.
std::vector<std::string> gguf_parts(const std::string& file);

}  // namespace quern
