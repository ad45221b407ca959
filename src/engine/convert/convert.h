#pragma once

// What fetch() needs to know of convert().

#include <filesystem>
#include <set>
#include <string_view>

namespace quern {

/// The types that convert() writes, in upper case.
std::set<std::string_view> conversion_types();

/// Whether convert() reads this file of a folder, apart from the weights.
bool describes_model(std::string_view file);

/// Fails if convert() would for a reason that shows without the weights.
void check_description(const std::filesystem::path& folder, std::string_view type);

}  // namespace quern
