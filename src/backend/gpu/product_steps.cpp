// The steps that multiply by weights.

#include "backend/gpu/products.h"

namespace quern::gpu {
namespace {

Products products_of(Buffer input, const std::optional<RmsNorm>& norm, Workspace& workspace, const PassTable& table) {
  return {workspace.buffer(input, table), input.width, table.most_rows, norm, workspace};
}

Step step_of(const Products& products) {
  return [products](const PassShape& pass, Launches& launches) { products.launch(pass.rows, {pass.rows}, launches); };
}

/// Routes are chosen on the device, so the launches are the same whichever experts a token takes.
class ExpertsStep {
 public:
  ExpertsStep(const Experts& op, Workspace& workspace, const PassTable& table)
      : op_(op),
        count_(static_cast<int>(op.experts.size())),
        group_(workspace.processor.group(256)),
        most_choices_(table.most_rows * op.used),
        hidden_width_(static_cast<int>(op.experts.front().gate.weights->rows())),
        scores_(workspace.buffer(op.scores, table)),
        output_(workspace.buffer(op.output, table)),
        scales_(workspace.memory.constant(each([](const Experts::Expert& expert) { return expert.scale; }))),
        routes_(workspace.shared("the experts' routes", most_choices_ * sizeof(Route))),
        sorted_(workspace.shared("the experts' sorted routes", room_for(most_choices_, kMostTileRows) * sizeof(Route))),
        hidden_(workspace.shared("the experts' hidden rows", kF32.bytes(int64_t{most_choices_} * hidden_width_))),
        results_(workspace.shared("the experts' results", kF32.bytes(int64_t{most_choices_} * op.output.width))),
        ups_(products_of(op.input, op.norm, workspace, table)),
        downs_(&hidden_, hidden_width_, most_choices_, {}, workspace) {
    const auto stack = [&](Linear Experts::Expert::* matrix) {
      return each([&](const Experts::Expert& expert) { return &(expert.*matrix); });
    };
    ups_.add_gated(stack(&Experts::Expert::gate), stack(&Experts::Expert::up), op.activation, &hidden_);
    downs_.add(stack(&Experts::Expert::down), &results_, {});
  }

  void operator()(const PassShape& pass, Launches& launches) const {
    constexpr int kMostDirectShare = 4;  // of the rows, for an average expert
    const int choices = pass.rows * op_.used;
    launches.add(kernel("choose_experts"), {pass.rows, 1, 1}, {scores_, op_.used, routes_});
    Routing routing{choices, &routes_, false, pass.rows > kMaxExactRows && choices > kMostDirectShare * count_,
                    groups_for(choices, count_)};
    if (routing.is_tiled) {
      const int tile_rows = std::max(ups_.tile_rows(routing), downs_.tile_rows(routing));
      routing.count = room_for(choices, tile_rows);
      routing.routes = &sorted_;
      launches.add(kernel("sort_routes"), {1, 1, 1}, {routes_, choices, tile_rows, sorted_, routing.count});
    }
    ups_.launch(pass.rows, routing, launches);
    routing.reads_choices = true;
    downs_.launch(choices, routing, launches);
    launches.add({"mix_experts", group_}, {pass.rows, groups_for(op_.output.width, group_), 1},
                 {scores_, count_, routes_, op_.used, scales_, results_, op_.accumulate, output_, op_.output.width});
  }

 private:
  static constexpr int kMostTileRows = 128;

  template <class Get>
  std::vector<std::invoke_result_t<Get, const Experts::Expert&>> each(const Get& get) const {
    std::vector<std::invoke_result_t<Get, const Experts::Expert&>> all(op_.experts.size());
    std::ranges::transform(op_.experts, all.begin(), get);
    return all;
  }

  /// Each expert's last tile may be nearly empty.
  int room_for(int choices, int tile_rows) const { return (choices / tile_rows + count_) * tile_rows; }

  KernelSpec kernel(const std::string& name) const { return KernelSpec{name, group_}.define("EXPERTS", count_); }

  const Experts& op_;
  int count_;
  int group_;
  int most_choices_;
  int hidden_width_;
  const Memory* scores_;
  const Memory* output_;
  const Memory& scales_;
  const Memory& routes_;
  const Memory& sorted_;
  const Memory& hidden_;
  const Memory& results_;
  Products ups_;
  Products downs_;
};

}  // namespace

Step make_step(const Matmul& op, Workspace& workspace, const PassTable& table) {
  Products products = products_of(op.input, op.norm, workspace, table);
  for (const Matmul::Product& product : op.products) {
    products.add({&product.linear}, workspace.buffer(product.output, table),
                 {.accumulates = product.accumulate, .soft_cap = product.soft_cap});
  }
  return step_of(products);
}

Step make_step(const GatedMatmul& op, Workspace& workspace, const PassTable& table) {
  Products products = products_of(op.input, op.norm, workspace, table);
  products.add_gated({&op.gate}, {&op.up}, op.activation, workspace.buffer(op.output, table));
  return step_of(products);
}

Step make_step(const Experts& op, Workspace& workspace, const PassTable& table) {
  return ExpertsStep(op, workspace, table);
}

}  // namespace quern::gpu
