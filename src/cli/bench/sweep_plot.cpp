#include <algorithm>
#include <array>
#include <cmath>
#include <format>

#include "cli/bench/results.h"
#include "cli/bench/sweep.h"
#include "cli/terminal.h"

namespace quern::cli {
namespace {

constexpr int kPanelWidth = 480;
constexpr int kPlotLeft = 64;
constexpr int kPlotWidth = 384;
constexpr int kPlotTop = 44;
constexpr int kPlotHeight = 270;
constexpr int kPlotBottom = kPlotTop + kPlotHeight;
constexpr int kLegendTop = kPlotBottom + 68;
constexpr int kLegendLine = 20;

/// From 0 to a round number, in round steps.
struct Axis {
  explicit Axis(double largest) {
    constexpr int kMostSteps = 6;
    largest = std::max(largest, 0.01);
    const double decade = std::pow(10, std::floor(std::log10(largest / kMostSteps)));
    for (const int multiple : {10, 5, 2, 1}) {
      if (multiple * decade * kMostSteps >= largest) step = multiple * decade;
    }
    steps = static_cast<int>(std::ceil(largest / step));
  }

  double share(double value) const { return value / (step * steps); }

  double step = 1;
  int steps;
};

/// XML allows neither control characters nor broken UTF-8, and a label may hold both.
std::string escaped(const std::string& label) {
  const std::string valid = Json::parse(Json(label).dump(-1, ' ', false, Json::error_handler_t::replace));
  std::string xml;
  for (const char character : printable(valid)) {
    const bool is_markup = character == '&' || character == '<' || character == '>';
    xml += is_markup ? std::format("&#{};", int{character}) : std::string(1, character);
  }
  return xml;
}

std::string text(double x, double y, const char* anchor, const std::string& content) {
  return std::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor, escaped(content));
}

std::string grid_line(double x, double y, int width, int height) {
  return std::format("<path d='M{:.1f} {:.1f}l{} {}' stroke='#d8dce0'/>\n", x, y, width, height);
}

using Positions = std::vector<std::pair<double, double>>;

/// The colours stay apart for colour-blind readers. When they run out, dashes tell the curves apart.
std::string curve(const Positions& positions, size_t index) {
  constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"};
  const char* colour = kColours[index % kColours.size()];
  const size_t gap = 3 * (index / kColours.size());
  std::string points;
  std::string dots;
  for (const auto& [x, y] : positions) {
    points += std::format("{:.1f},{:.1f} ", x, y);
    dots += std::format("<circle cx='{:.1f}' cy='{:.1f}' r='2.5' fill='{}'/>\n", x, y, colour);
  }
  return std::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='2'{}/>\n{}", points, colour,
                     gap == 0 ? "" : std::format(" stroke-dasharray='6 {}'", gap), dots);
}

double largest_of(const std::vector<Sweep>& sweeps, double Sweep::Point::* field) {
  double largest = 0;
  for (const Sweep& sweep : sweeps) largest = std::max(largest, std::ranges::max(sweep.points, {}, field).*field);
  return largest;
}

std::string panel(const std::vector<Sweep>& sweeps, double Sweep::Point::* speed, const std::string& title, int left) {
  const Axis depths(std::max(largest_of(sweeps, &Sweep::Point::depth), 5.0));
  const Axis speeds(largest_of(sweeps, speed));
  const auto x = [&](double depth) { return left + depths.share(depth) * kPlotWidth; };
  const auto y = [&](double value) { return kPlotBottom - speeds.share(value) * kPlotHeight; };
  const double middle = left + kPlotWidth / 2.0;

  std::string svg = "<g font-size='15' font-weight='bold'>" + text(middle, kPlotTop - 18, "middle", title) + "</g>\n";
  svg += text(middle, kPlotBottom + 40, "middle", "tokens in the context");
  for (int i = 0; i <= depths.steps; ++i) {
    const double depth = i * depths.step;
    svg += grid_line(x(depth), kPlotTop, 0, kPlotHeight) + text(x(depth), kPlotBottom + 18, "middle", fixed(depth, 0));
  }
  for (int i = 0; i <= speeds.steps; ++i) {
    const double value = i * speeds.step;
    svg += grid_line(left, y(value), kPlotWidth, 0) + text(left - 8, y(value) + 4, "end", std::format("{:g}", value));
  }
  for (size_t i = 0; i < sweeps.size(); ++i) {
    Positions positions;
    for (const Sweep::Point& point : sweeps[i].points) positions.emplace_back(x(point.depth), y(point.*speed));
    svg += curve(positions, i);
  }
  return svg;
}

std::string legend(const std::vector<Sweep>& sweeps) {
  std::string svg;
  for (size_t i = 0; i < sweeps.size(); ++i) {
    const double y = kLegendTop + kLegendLine * i;
    svg += curve({{kPlotLeft, y}, {kPlotLeft + 28, y}}, i) + text(kPlotLeft + 38, y + 4, "start", sweeps[i].label);
  }
  return svg;
}

}  // namespace

std::string plot_sweeps(const std::vector<Sweep>& sweeps) {
  // The image brings its own background, since it cannot know the page's.
  return std::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='sans-serif' font-size='13' fill='#24292f'>\n"
      "<rect width='{0}' height='{1}' rx='8' fill='#ffffff'/>\n{2}{3}{4}</svg>\n",
      2 * kPanelWidth, kLegendTop + kLegendLine * sweeps.size(),
      panel(sweeps, &Sweep::Point::prompt_speed, "Prompt, tokens/s", kPlotLeft),
      panel(sweeps, &Sweep::Point::generation_speed, "Generation, tokens/s", kPanelWidth + kPlotLeft), legend(sweeps));
}

}  // namespace quern::cli
