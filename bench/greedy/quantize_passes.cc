#include <optional>
#include <utility>
#include <vector>

#include "greedy/passes.h"
#include "ir/operators.h"
#include "ir/quantization.h"
#include "ir/shape.h"

namespace tautomer::greedy {
namespace {

bool IsPerTensor(const Op& op, absl::string_view name) {
  return op.Is(name) && internal::IsPerTensor(op.call);
}

// Movement with one result, all of whose operands are data.
bool OnlyMoves(const Op& op) {
  return !op.effect() && internal::HasTrait(op.call.op, internal::kCopies) &&
         op.call.results.size() == 1 &&
         (op.operands.size() == 1 || internal::HasForm(op.call.op, internal::Form::kCat));
}

Id AddOn(Program& program, Call call, const Type& elements, const Shape& shape,
         std::vector<Id> operands) {
  call.results = {internal::WithShape(elements, shape)};
  return program.Add(std::move(call), std::move(operands));
}

// One step of HoistQuantize. Returns the movement, now of codes.
std::optional<Id> HoistOnce(Program& program, const Op& quantize) {
  const Op& move = program[quantize.operands[0]];
  if (!OnlyMoves(move) || move.uses != 1) return std::nullopt;
  std::vector<Id> parts;
  for (Id operand : move.operands) {
    const Type& type = program[operand].type();
    // Above a slice there would be more to quantize.
    if (!internal::Count(move.type()).DividedBy(internal::Count(type)) &&
        move.operands.size() == 1) {
      return std::nullopt;
    }
    parts.push_back(AddOn(program, quantize.call, quantize.type(), type.shape, {operand}));
  }
  const Id moved = AddOn(program, move.call, quantize.type(), move.type().shape, std::move(parts));
  return program.HasKernel(program[moved].call, move) ? std::optional(moved) : std::nullopt;
}

}  // namespace

void HoistQuantize(Program& program) {
  for (bool changed = true; std::exchange(changed, false);) {
    program.Sweep([&](Id id) -> std::optional<Id> {
      if (!IsPerTensor(program[id], "quantize")) return std::nullopt;
      const std::optional<Id> moved = HoistOnce(program, program[id]);
      changed = changed || moved.has_value();
      return moved;
    });
  }
}

void SinkDequantize(Program& program) {
  program.Sweep([&](Id id) -> std::optional<Id> {
    const Op& move = program[id];
    const Op& first = program[move.operands[0]];
    if (!OnlyMoves(move) || internal::HasForm(move.call.op, internal::Form::kExpand)) {
      return std::nullopt;
    }
    std::vector<Id> codes;
    for (Id operand : move.operands) {
      const Op& dequantize = program[operand];
      if (!IsPerTensor(dequantize, "dequantize") || dequantize.uses != 1 ||
          dequantize.call.attributes != first.call.attributes ||
          !internal::SameElements(dequantize.call.operands[0], first.call.operands[0])) {
        return std::nullopt;
      }
      codes.push_back(dequantize.operands[0]);
    }
    const Shape& shape = move.type().shape;
    const Id moved = AddOn(program, move.call, first.call.operands[0], shape, std::move(codes));
    if (!program.HasKernel(program[moved].call, move)) return std::nullopt;
    return AddOn(program, first.call, move.type(), shape, {moved});
  });
}

void FuseRequantize(Program& program) {
  program.Sweep([&](Id id) -> std::optional<Id> {
    const Op& quantize = program[id];
    const Op& dequantize = program[quantize.operands[0]];
    if (!IsPerTensor(quantize, "quantize") || !IsPerTensor(dequantize, "dequantize")) {
      return std::nullopt;
    }
    const Id codes = dequantize.operands[0];
    const Type& type = quantize.type();
    if (program[codes].type() == type && ByteWidth(type.dtype) <= 2 &&
        dequantize.type().dtype == DType::kFloat32 &&
        internal::GridOf(quantize.call) == internal::GridOf(dequantize.call) &&
        internal::CodeRange(quantize.call) == internal::RangeOf(type.dtype)) {
      return codes;
    }
    const std::optional<Call> joined = internal::JoinRequantize(dequantize.call, quantize.call);
    if (!joined || !program.inside_backend() || !program.HasKernel(*joined, dequantize)) {
      return std::nullopt;
    }
    return program.Add(*joined, {codes});
  });
}

}  // namespace tautomer::greedy
