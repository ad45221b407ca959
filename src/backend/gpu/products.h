#pragma once

#include "backend/gpu/steps.h"

namespace quern::gpu {

/// Up to this many rows are multiplied straight from the weights, 8 at a time. More pay for expanding them to tiles.
constexpr int kMostDirectRows = 32;

/// Which rows meet which matrix of a stack; see kernels/product.h.
struct Routing {
  int count;                       ///< of routes, with their padding, or else of rows
  const Memory* routes = nullptr;  ///< null for a single matrix
  bool reads_choices = false;
  bool is_tiled = count > kMostDirectRows;
  int rows_per_matrix = count;  ///< that tiles are chosen for
};

/// The products that share one input.
class Products {
 public:
  struct Finish {
    bool accumulates = false;
    std::optional<Activation> gate;  ///< by the output's old value
    float soft_cap = 0;
  };

  Products(const Memory* input, int width, int most_rows, const std::optional<RmsNorm>& norm, Workspace& workspace);

  /// `stack` is one matrix, or each expert's.
  void add(const std::vector<const Linear*>& stack, const Memory* output, Finish finish);

  /// Adds the two products whose result is activation(gate(x), up(x)).
  void add_gated(const std::vector<const Linear*>& gates, const std::vector<const Linear*>& ups, Activation activation,
                 const Memory* output);

  /// The most rows in any of their tiles, which routes must be padded to.
  int tile_rows(const Routing& routing) const;

  /// Brings `rows` inputs into each form that a matrix wants, and multiplies.
  void launch(int rows, const Routing& routing, Launches& launches) const;

 private:
  enum class Form { kBytes, kHalves, kFloats };
  struct Product {
    const MatrixStack* weights;
    int matrices;
    const Memory* bias;
    const Memory* output;
    Finish finish;
  };

  int pieces(Form form) const;
  void prepare(Form form, int rows, Launches& launches) const;
  KernelSpec direct_kernel(const MatrixStack& weights, int rows) const;

  Workspace& workspace_;
  const Memory* input_;
  int width_;
  NormArguments norm_;
  const Memory* prepared_;
  const Memory* scales_;
  std::vector<Product> products_;
};

}  // namespace quern::gpu
