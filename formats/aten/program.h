// An ATen program as plain data: what a .pt2 file and a live FX graph have in common.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tautomer/attributes.h"
#include "tautomer/tensor.h"
#include "tautomer/type.h"

namespace tautomer::internal::aten {

// A number, or an expression over symbols.
struct Size {
  // For an expression, its value on the example inputs, or -1 if it depends on data.
  int64_t value = 0;
  // As sympy.srepr prints it, such as "Mul(Integer(4), Symbol('s0', positive=True, integer=True))".
  // Empty for a number.
  std::string expression;

  friend bool operator==(const Size&, const Size&) = default;
};

// An input of the program, or a result of a node.
struct Value {
  enum class Kind : uint8_t { kTensor, kSymInt, kOther };

  std::string name;
  Kind kind = Kind::kTensor;
  // kUnknown for an element type that DType lacks, and for a tensor that is not strided.
  DType dtype = DType::kUnknown;
  // A SymInt has one size, which is its value, and no strides.
  std::vector<Size> sizes;
  std::vector<Size> strides;
  Size storage_offset;
  // Becomes Type::encoding.
  int32_t encoding = 0;
};

enum class MemoryFormat : uint8_t { kContiguous, kChannelsLast, kChannelsLast3d, kPreserve };

struct Argument {
  enum class Kind : uint8_t {
    kNone,
    kBool,          // `integer` is 0 or 1.
    kInt,           // `integer`
    kFloat,         // `real`
    kString,        // `text`
    kDType,         // `integer` is a DType other than kUnknown.
    kMemoryFormat,  // `integer` is a MemoryFormat.
    kValue,         // `text` is the name of a Value.
    kList,          // `items`. `text` is the caller's, and is empty in a new list.
    // Anything else: a device, a layout, a nested graph. Equal `text` means an equal argument.
    // `items` holds the values that it reads. Only ever written as a copy of one that was read.
    kForeign,
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<Argument> items;

  static Argument Bool(bool value) { return {Kind::kBool, value ? 1 : 0}; }
  static Argument Int(int64_t value) { return {Kind::kInt, value}; }
  static Argument Float(double value) { return {Kind::kFloat, 0, value}; }
  static Argument String(std::string text) { return {Kind::kString, 0, 0, std::move(text)}; }
  static Argument Of(DType dtype) { return {Kind::kDType, static_cast<int64_t>(dtype)}; }
  static Argument Of(MemoryFormat format) {
    return {Kind::kMemoryFormat, static_cast<int64_t>(format)};
  }
  static Argument Named(std::string value) { return {Kind::kValue, 0, 0, std::move(value)}; }
  static Argument List(std::vector<Argument> items) {
    return {Kind::kList, 0, 0, "", std::move(items)};
  }
};

struct NamedArgument {
  // The parameter's name in the operator's schema. One that has its default may be left out.
  std::string name;
  Argument argument;
  // Passed by name. The others are passed by position, in their order here.
  bool keyword = false;
};

// What a node does besides computing its results.
enum class Effects : uint8_t {
  // Worked out from the target. The worst is assumed of one that is not known.
  kFromTarget,
  // Its schema shows none, and no aliasing. That is believed of a well-known library's operator.
  kNone,
  // It draws random numbers, asserts or the like, and its results may alias its operands.
  kOrdered,
  // As kOrdered, and it may write to any operand.
  kMutates,
};

struct Node {
  std::string name;
  // "aten.add.Tensor", "aten.view_copy.default", "dim_order_ops._clone_dim_order.default",
  // "cadence.quantized_linear.per_tensor", "higher_order.cond". Arithmetic on sizes is
  // "_operator.mul", "torch.sym_max" and so on, with arguments by position.
  std::string target;
  std::vector<NamedArgument> arguments;
  // There is no getitem: a tuple or a list is all of its items, used or not.
  std::vector<Value> results;
  Effects effects = Effects::kFromTarget;

  // Added to the attributes of the graph's node, and so to its identity; `axis_signature` goes
  // here.
  Attributes attributes;
  // Becomes, and comes back from, tautomer::Node::notes.
  Attributes notes;
  // Keeps the node opaque even though its target is known.
  bool opaque = false;
  // The qualified name of the innermost module that it comes from.
  std::string module;

  // Set in a written program: the index of the original node that this one is or descends from, or
  // -1; and whether it is that node, with the same target and arguments, on values of equal types.
  int64_t origin = -1;
  bool unchanged = false;
};

struct Input {
  // An argument may have any strides, and may share memory with another one or with a buffer.
  enum class Role : uint8_t { kArgument, kBuffer, kWeight };

  Value value;
  Role role = Role::kArgument;
  // Set for a parameter, buffer or constant, unless the signature says that it is mutated. Gives
  // the elements in row-major order, whatever the strides.
  std::shared_ptr<const TensorLoader> data;
  // Inputs that have the same text here, other than "", share their memory.
  std::string storage;
  // Set in a written program: the index of the original input, or -1 for a new constant.
  int64_t origin = -1;
};

enum class Dialect : uint8_t {
  // As torch.export.export gives it: any operator, in-place ones too, and views that alias.
  kAten,
  // After run_decompositions: functional, with views that alias.
  kCore,
  // ExecuTorch's: functional, and every operator copies.
  kEdge,
};

struct Program {
  Dialect dialect = Dialect::kAten;
  std::vector<Input> inputs;
  std::vector<Node> nodes;
  // Values, or literals. Those that the signature calls mutations are among them.
  std::vector<Argument> outputs;
  // It is a branch or a loop's body, so the program around it relies on its outputs' strides.
  bool nested = false;
  // Its signature says that some output is copied to an argument.
  bool mutates_arguments = false;
  // False for a branch, and for a graph without a signature.
  bool takes_constants = true;
};

}  // namespace tautomer::internal::aten
