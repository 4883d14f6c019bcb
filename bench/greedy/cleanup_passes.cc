#include <algorithm>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "greedy/passes.h"
#include "ir/axes/move.h"
#include "ir/infer.h"
#include "ir/interpreter.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::greedy {
namespace {

bool KeepsOrder(const Op& op) {
  const Call& call = op.call;
  if (op.Is("view") || op.Is("clone")) return true;
  if (call.operands.size() != 1 || !internal::SameElements(call.operands[0], op.type())) {
    return false;
  }
  if (op.Is("permute")) return internal::Move::Of(call).IsIdentity();
  const bool selects =
      op.Is("expand") || op.Is("slice") || op.Is("select") || op.Is("cat") || op.Is("pad");
  return selects && internal::Count(call.operands[0]) == internal::Count(op.type());
}

// An operand of bmm as it was before it was broadcast to `batch` and flattened.
Id Unflattened(Program& program, Id id, const Shape& batch) {
  const Shape& flat = program[id].type().shape;
  Shape shape = batch;
  shape.insert(shape.end(), flat.end() - 2, flat.end());
  if (program[id].Is("view")) id = program[id].operands[0];
  if (program[id].type().shape != shape) return program.View(id, shape);
  return program[id].Is("expand") ? program[id].operands[0] : id;
}

}  // namespace

void RemoveNoOps(Program& program) {
  program.Sweep([&](Id id) -> std::optional<Id> {
    const Op& op = program[id];
    if (!KeepsOrder(op)) return std::nullopt;
    Id source = op.operands[0];
    if (program[source].Is("view")) source = program[source].operands[0];
    if (op.Is("view") && source == op.operands[0] && program[source].type() != op.type()) {
      return std::nullopt;
    }
    const Id view = program.View(source, op.type().shape);
    if (view != source && !program.MayReplace(program[view].call, op)) return std::nullopt;
    return view;
  });
}

void EliminateCommonSubexpressions(Program& program) {
  absl::flat_hash_map<std::tuple<Call, std::vector<Id>>, Id> seen;
  program.Sweep([&](Id id) -> std::optional<Id> {
    const auto [found, fresh] = seen.try_emplace({program[id].call, program[id].operands}, id);
    return fresh ? std::nullopt : std::optional(found->second);
  });
}

void FoldConstants(Program& program) {
  program.Sweep([&](Id id) -> std::optional<Id> {
    const Op& op = program[id];
    if (!internal::HasTrait(op.call.op, internal::kCopies)) return std::nullopt;
    std::vector<std::shared_ptr<const TensorLoader>> loaders;
    for (Id operand : op.operands) {
      if (!program[operand].Is(kConstant)) return std::nullopt;
      loaders.push_back(program[operand].data);
    }
    if (!internal::IsStatic(op.type().shape) ||
        !internal::SameElements(op.call.operands[0], op.type())) {
      return std::nullopt;
    }
    return program.AddConstant(op.type(), [call = op.call, loaders]() -> absl::StatusOr<Tensor> {
      std::vector<Tensor> operands;
      for (const auto& loader : loaders) {
        ASSIGN_OR_RETURN(operands.emplace_back(), (*loader)());
      }
      ASSIGN_OR_RETURN(std::vector<Tensor> results, internal::Evaluate(call, operands));
      return results[0];
    });
  });
}

void RecomposeMatmul(Program& program) {
  program.Sweep([&](Id id) -> std::optional<Id> {
    const Op& view = program[id];
    const Op& product = program[view.operands[0]];
    if (!view.Is("view") || !(product.Is("bmm") || product.Is("matmul")) || product.uses != 1) {
      return std::nullopt;
    }
    const Shape& shape = view.type().shape;
    const Shape& flat = product.type().shape;
    const auto is_batched = [&](const Type& operand) {
      return operand.rank() == 3 && operand.shape[0] == flat[0];
    };
    if (product.operands.size() != 2 || !std::ranges::all_of(product.call.operands, is_batched) ||
        shape.size() < 3 || !std::equal(flat.end() - 2, flat.end(), shape.end() - 2)) {
      return std::nullopt;
    }
    const Shape batch(shape.begin(), shape.end() - 2);
    const Id matmul = program.Add({"matmul", product.call.attributes, {}, {view.type()}},
                                  {Unflattened(program, product.operands[0], batch),
                                   Unflattened(program, product.operands[1], batch)});
    const Call& call = program[matmul].call;
    if (!internal::CheckCall(call).ok() || !program.HasKernel(call, product)) return std::nullopt;
    return matmul;
  });
}

}  // namespace tautomer::greedy
