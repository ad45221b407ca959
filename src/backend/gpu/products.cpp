#include "backend/gpu/products.h"

#include <bit>
#include <utility>

#include "backend/gpu/tiles.h"

namespace quern::gpu {
namespace {

constexpr int kMostUnitWeights = 256;
constexpr int kMostSetRows = 8;

/// F32 is for the matrices that need it, such as routers, so its tiles are no coarser.
Tile tile_for(const DeviceInfo& device, const MatrixStack& weights, int matrices, const Routing& routing) {
  return product_tile(device, weights.format == &kF32, routing.rows_per_matrix, weights.rows, matrices);
}

}  // namespace

Products::Products(const Memory* input, int width, int most_rows, const std::optional<RmsNorm>& norm,
                   Workspace& workspace)
    : workspace_(workspace),
      input_(input),
      width_(width),
      norm_(norm, workspace),
      prepared_(&workspace.shared("a product's inputs", int64_t{most_rows} * pieces(Form::kFloats) * 16)),
      scales_(&workspace.shared("a product's scales", kF32.bytes(most_rows))) {}

void Products::add(const std::vector<const Linear*>& stack, const Memory* output, Finish finish) {
  std::vector<const Tensor*> matrices;
  std::vector<float> biases;
  for (const Linear* linear : stack) {
    matrices.push_back(linear->weights);
    biases.insert(biases.end(), linear->bias.begin(), linear->bias.end());
  }
  products_.push_back({&workspace_.weights.add(matrices), static_cast<int>(stack.size()),
                       &workspace_.memory.constant(std::move(biases)), output, finish});
}

void Products::add_gated(const std::vector<const Linear*>& gates, const std::vector<const Linear*>& ups,
                         Activation activation, const Memory* output) {
  add(gates, output, {});
  add(ups, output, {.gate = activation});
}

int Products::tile_rows(const Routing& routing) const {
  int most = 0;
  for (const Product& product : products_)
    most = std::max(most, tile_for(workspace_.processor.info(), *product.weights, product.matrices, routing).rows);
  return most;
}

int Products::pieces(Form form) const {
  const auto chunks = static_cast<int>(round_up(width_, kMostUnitWeights) / kChunk);
  return chunks * (form == Form::kBytes ? int{kChunkPieces} : form == Form::kHalves ? kChunk / 8 : kChunk / 4);
}

void Products::prepare(Form form, int rows, Launches& launches) const {
  const int group = workspace_.processor.group(256);
  std::vector<Argument> arguments{input_, width_, norm_.weights, norm_.epsilon, prepared_, pieces(form)};
  if (form == Form::kBytes)
    return launches.add(norm_.kernel("quantize_inputs", group),
                        {rows, groups_for(pieces(form) / kChunkPieces, group), 1}, arguments);
  arguments.emplace_back(scales_);
  launches.add(norm_.kernel("scale_inputs", group).define("TILE_HALVES", form == Form::kHalves), {rows, 1, 1},
               arguments);
}

KernelSpec Products::direct_kernel(const MatrixStack& weights, int rows) const {
  // A GPU wants every unit's loads in flight at once, but a large group has fewer registers for each item.
  const int most = rows > 1 || UnitShape(*weights.format).words > 48 ? 128 : 256;
  const int wanted = std::clamp(kStripRows * (weights.units + weights.units / 3), kLeastGroup, most);
  const int group = workspace_.processor.info().is_cpu() ? kStripRows : workspace_.processor.group(wanted);
  return KernelSpec{"multiply_rows", group, weights.format}.define("ROWS", rows);
}

void Products::launch(int rows, const Routing& routing, Launches& launches) const {
  std::optional<Form> prepared;
  for (const auto& [weights, matrices, bias, output, finish] : products_) {
    const Tile tile = tile_for(workspace_.processor.info(), *weights, matrices, routing);
    const Form direct_form = weights->format->storage == Storage::kBlocks ? Form::kBytes : Form::kFloats;
    const Form form = !routing.is_tiled ? direct_form : tile.has_halves() ? Form::kHalves : Form::kFloats;
    if (std::exchange(prepared, form) != form) prepare(form, rows, launches);

    const int set = routing.routes != nullptr ? 1 : std::min<int>(kMostSetRows, std::bit_ceil<unsigned>(routing.count));
    KernelSpec spec = routing.is_tiled ? tile.kernel("multiply_tiles", weights->format) : direct_kernel(*weights, set);
    spec.define("HAS_BIAS", bias->bytes > 0)
        .define("CAPS", finish.soft_cap != 0)
        .define("GATES", finish.gate.has_value());
    spec.define("ACCUMULATES", finish.accumulates)
        .define("ACTIVATION", static_cast<int>(finish.gate.value_or(Activation::kIdentity)));
    std::vector<Argument> arguments{routing.routes, routing.reads_choices, routing.count, prepared_,    pieces(form),
                                    bias,           finish.soft_cap,       output,        weights->rows};
    if (routing.is_tiled) {
      arguments.emplace_back(scales_);
      launches.add(spec, {groups_for(routing.count, tile.rows), groups_for(weights->rows, tile.columns), 1}, *weights,
                   arguments);
    } else {
      launches.add(spec, {groups_for(weights->rows, kStripRows), groups_for(routing.count, set), 1}, *weights,
                   arguments);
    }
  }
}

}  // namespace quern::gpu
