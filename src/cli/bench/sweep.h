#pragma once

#include <string>
#include <vector>

namespace quern::cli {

/// Speeds in tokens a second, as the context fills.
struct Sweep {
  struct Point {
    double depth;
    double prompt_speed;
    double generation_speed;
  };

  std::string label;
  std::vector<Point> points;  ///< by rising depth, and at least one
};

/// The runs in the saved output of sweep-bench, Quern's or ik_llama.cpp's, as a table or as JSON lines. Other lines are
/// passed over. `argument` is FILE or LABEL=FILE.
std::vector<Sweep> read_sweeps(const std::string& argument);

/// An SVG image of the prompt and generation speeds of at least one sweep.
std::string plot_sweeps(const std::vector<Sweep>& sweeps);

}  // namespace quern::cli
